package telegram

// A paste with headings, lists or tables arrives as a rich message, which has blocks in place of a text.

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// richBlock has the keys of every kind of block and list item, so that a new kind still gives its text.
type richBlock struct {
	Type                           string
	Text, Summary, Credit, Caption richText
	Expression, Language, Label    string
	Size                           int
	HasCheckbox                    bool `json:"has_checkbox"`
	IsChecked                      bool `json:"is_checked"`
	Blocks, Items                  []richBlock
	Cells                          [][]struct{ Text richText }
}

// richText is a string, a list of rich texts, or an object that formats one.
type richText string

func (t *richText) UnmarshalJSON(data []byte) error {
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	*t = richText(flatten(value))
	return nil
}

func flatten(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case []any:
		var joined strings.Builder
		for _, item := range value {
			joined.WriteString(flatten(item))
		}
		return joined.String()
	case map[string]any:
		text := cmp.Or(flatten(value["text"]), flatten(value["expression"]), flatten(value["alternative_text"]))
		if address := flatten(value["url"]); address != "" && address != text {
			return text + " (" + address + ")"
		}
		if value["type"] == "code" {
			return "`" + text + "`"
		}
		return text
	}
	return ""
}

func (b richBlock) markdown() string {
	text := string(b.Text)
	switch b.Type {
	case "heading":
		return strings.Repeat("#", min(max(b.Size, 1), 6)) + " " + text
	case "pre":
		return "```" + b.Language + "\n" + strings.TrimSuffix(text, "\n") + "\n```"
	case "divider":
		return "---"
	}
	parts := []string{string(b.Summary), text, b.Expression, b.list(), b.table()}
	for _, inner := range b.Blocks {
		parts = append(parts, inner.markdown())
	}
	parts = append(parts, string(b.Caption), string(b.Credit))
	joined := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
	if strings.HasSuffix(b.Type, "quote") {
		return "> " + strings.ReplaceAll(joined, "\n", "\n> ")
	}
	return joined
}

func (b richBlock) list() string {
	var lines []string
	for _, item := range b.Items {
		mark := cmp.Or(strings.TrimSpace(item.Label), "-")
		if item.IsChecked {
			mark += " [x]"
		} else if item.HasCheckbox {
			mark += " [ ]"
		}
		lines = append(lines, mark+" "+strings.ReplaceAll(item.markdown(), "\n", "\n  "))
	}
	return strings.Join(lines, "\n")
}

func (b richBlock) table() string {
	var lines []string
	for _, row := range b.Cells {
		var cells []string
		for _, cell := range row {
			cells = append(cells, string(cell.Text))
		}
		lines = append(lines, "| "+strings.Join(cells, " | ")+" |")
	}
	return strings.Join(lines, "\n")
}

// attachment names the first block that is no text, if there is one.
func (b richBlock) attachment() string {
	if slices.Contains(attachments, b.Type) || b.Type == "voice_note" || b.Type == "map" {
		return strings.ReplaceAll(b.Type, "_", " ")
	}
	for _, inner := range slices.Concat(b.Blocks, b.Items) {
		if found := inner.attachment(); found != "" {
			return found
		}
	}
	return ""
}
