package qwencode

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/prompt"
	"github.com/apx-runtimes/apx/sdk/runoption"
)

// imageDropped is the failure of a run whose model never saw an image.
const imageDropped = `qwen did not send the image to the model; choose one that takes images, ` +
	`or set generationConfig.modalities.image in its entry of modelProviders`

// attachImages returns the mentions that make qwen attach the images, to add to the prompt.
func attachImages(command *sdk.Command, c sdk.Context, r sdk.Request) (mentions string, err error) {
	if len(r.Options.Images) == 0 {
		return "", nil
	}
	if prompt.SlashCommand(r) != "" {
		return "", errors.New("qwen cannot attach an image to a /command; send them in separate turns")
	}
	for _, image := range r.Options.Images {
		mentions += "\n\n@" + escapePath(image.Path)
	}
	if err := openFolders(command, []string{c.RunDir}); err != nil { // it attaches nothing from outside its folders
		return "", fmt.Errorf("the images are in apx's home: %w", err)
	}
	runoption.MarkUsed(command, sdk.OptionImages)
	// Qwen guesses from a model's name whether it takes images, and drops them if not. The service knows better.
	return mentions, overrideSetting(command, c, true, "model", "generationConfig", "modalities", "image")
}

func escapePath(path string) string {
	var escaped strings.Builder
	for _, character := range path {
		if strings.ContainsRune(" \t()[]{};|*?$`'\"#&<>!~,", character) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(character)
	}
	return escaped.String()
}

// droppedImage looks at the last prompt in a transcript. An entry of modelProviders outranks every other setting.
func droppedImage(transcript string) (dropped bool) {
	// Without a transcript, there is no telling.
	_ = sdk.ReadLines(transcript, func(line sdk.Line) {
		var entry transcriptEntry
		if !bytes.Contains(line.Text, []byte(`"real_user"`)) || !line.JSON(&entry) || entry.Type != sdk.RoleUser {
			return
		}
		dropped = false
		for _, part := range entry.Message.Parts {
			dropped = dropped || strings.HasPrefix(part.Text, "[Unsupported image file: ")
		}
	})
	return dropped
}
