package request

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/run"
)

const (
	// maxAttachments and maxAttached, in bytes, are for one prompt.
	maxAttachments = 20
	maxAttached    = 20 << 20
)

var imageTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp"}

// Attachment is an image or a text.
type Attachment struct {
	Name  string
	image *run.Image
	text  string
}

// Opener opens a file that a caller has named, if that caller may read it.
type Opener func(path string) (io.ReadCloser, error)

// readAttachments tells an image from a text by its content.
func readAttachments(open Opener, paths []string) ([]Attachment, error) {
	if len(paths) > maxAttachments {
		return nil, fault.Usage.Errorf("there are %d attachments, and the limit is %d; name the files in the prompt instead", len(paths), maxAttachments)
	}
	var attachments []Attachment
	room := maxAttached
	for _, path := range paths {
		data, err := readUpTo(open, path, room+1)
		if err != nil {
			return nil, fault.Usage.Errorf("the attachment cannot be read: %w", err)
		}
		room -= len(data)
		if room < 0 {
			return nil, fault.Usage.Errorf("with %s, the attachments are over the limit of 20 MiB; name it in the prompt instead", path)
		}
		attachment, err := newAttachment(path, data)
		if err != nil {
			return nil, err
		}
		attachments = append(attachments, attachment)
	}
	return attachments, nil
}

func readUpTo(open Opener, path string, limit int) ([]byte, error) {
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(limit)))
}

func newAttachment(name string, data []byte) (Attachment, error) {
	mediaType := http.DetectContentType(data)
	if slices.Contains(imageTypes, mediaType) {
		return Attachment{Name: name, image: &run.Image{MediaType: mediaType, Data: data}}, nil
	}
	text, err := files.ReadText(bytes.NewReader(data), name)
	switch {
	case err != nil:
		return Attachment{}, err
	case strings.TrimSpace(text) == "":
		return Attachment{}, fault.Usage.Errorf("the attachment %s is empty; check what should have written it", name)
	case strings.ContainsRune(text, 0) || mediaType == "application/pdf":
		return Attachment{}, fault.Usage.Errorf("the attachment %s is neither text nor a PNG, JPEG, GIF or WebP image; convert it, or name it in the prompt", name)
	}
	return Attachment{Name: name, text: text}, nil
}

// addAttachments puts a text in the prompt, where every runtime gets it. An image is named there, for the record.
func (f Files) addAttachments(spec *run.Spec) {
	var added strings.Builder
	for _, attachment := range f.Attachments {
		if attachment.image != nil {
			spec.Images = append(spec.Images, *attachment.image)
			fmt.Fprintf(&added, "\n\n(Attached image %d is %q.)", len(spec.Images), attachment.Name)
			continue
		}
		fmt.Fprintf(&added, "\n\n<attachment name=%q>\n%s\n</attachment>", attachment.Name, strings.TrimSuffix(attachment.text, "\n"))
	}
	spec.Prompt += added.String()
}
