package session

// Writing and reading the file of a record.

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// Save writes the record to its Path, whole or not at all.
func (r Record) Save() error {
	watch := func(step func() error) error { return noting(r.Path, step) }
	if err := files.WriteWatched(r.Path, files.PrivateFile, r.encode, watch); err != nil {
		return err
	}
	// Listing counts on no file being older than its run, which a clock that has stepped back would make it.
	if time.Now().Before(r.Started) {
		_ = os.Chtimes(r.Path, time.Time{}, r.Started) // at worst it is listed out of order
	}
	return nil
}

// SaveNew is Save for a run's first record. After an error there is none.
func (r Record) SaveNew() error {
	err := r.Save()
	if err != nil {
		_ = os.Remove(r.Path) // It is there if only the last sync failed.
	}
	return err
}

// encode quotes every line of the prompt, so that the first bare reply heading is the real one.
func (r Record) encode(file io.Writer) error {
	header, err := yaml.Marshal(r)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(file)
	fmt.Fprintf(w, "%s\n%s%[1]s\n\n%[3]s\n\n", fence, header, promptHeading)
	for line := range strings.SplitSeq(r.Prompt, "\n") {
		_, _ = w.WriteString("> " + line + "\n") // Flush reports the error
	}
	_, _ = w.WriteString("\n" + replyHeading + "\n\n")
	_, _ = w.WriteString(r.Output)
	_ = w.WriteByte('\n')
	return w.Flush()
}

// Read reads a whole record.
func Read(path string) (Record, error) { return read(path, true, nil) }

// ReadHeader reads a record without its prompt and reply. Such a record must not be saved.
func ReadHeader(path string) (Record, error) { return read(path, false, nil) }

// promptStart returns the first lines of a record's prompt, without reading the rest. It is empty if they cannot be read.
func promptStart(path string) string {
	file, err := files.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	reader := bufio.NewReader(io.LimitReader(file, maxHeader))
	if _, err := readHeader(reader); err != nil {
		return ""
	}
	start, _ := io.ReadAll(io.LimitReader(reader, 1024)) // what there is will do
	prompt, _ := splitBody(strings.ReplaceAll(string(start), "\r\n", "\n"))
	return prompt
}

// errUnwanted is for a record whose header's text was enough to rule it out.
var errUnwanted = errors.New("unwanted")

func read(path string, withBody bool, wanted func(header string) bool) (Record, error) {
	file, err := files.Open(path)
	if err != nil {
		return Record{}, err
	}
	defer file.Close()
	r, err := decode(file, withBody, wanted)
	if errors.Is(err, errUnwanted) {
		return Record{}, err
	} else if err != nil {
		return Record{}, fmt.Errorf("the record %s cannot be read: %w", path, err)
	}
	r.Path = path
	if r.Format == 0 {
		r.ID = strings.TrimSuffix(filepath.Base(path), ".md")
		if withBody {
			r.readLedger()
		}
	}
	return r, nil
}

func decode(file io.Reader, withBody bool, wanted func(header string) bool) (Record, error) {
	limited := &io.LimitedReader{R: file, N: maxHeader}
	reader := bufio.NewReaderSize(limited, 1024)
	header, err := readHeader(reader)
	if err != nil {
		return Record{}, err
	}
	if wanted != nil && !wanted(header) {
		return Record{}, errUnwanted
	}
	var r Record
	if strings.Contains(header, "\nformat:") {
		r, err = decodeHeader(header)
	} else {
		r, err = decodeLegacy(header)
	}
	r = r.ForJSON()
	if err != nil || !withBody {
		return r, err
	}
	limited.N = 1 << 30
	var body strings.Builder
	if _, err := io.Copy(&body, reader); err != nil {
		return Record{}, err
	}
	text := body.String()
	if strings.HasSuffix(header, "\r\n") { // an editor has converted the whole file
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	if r.Format == 0 {
		r.Output = legacyNotes(text)
	} else {
		prompt, reply := splitBody(text)
		r.Prompt = prompt
		r.SetOutput(reply)
	}
	return r, nil
}

// readHeader returns the frontmatter with its opening fence.
func readHeader(reader *bufio.Reader) (string, error) {
	var header strings.Builder
	for {
		line, err := reader.ReadString('\n')
		line = strings.TrimPrefix(line, "\uFEFF")
		isFence := strings.TrimRight(line, " \r\n") == fence
		switch {
		case header.Len() == 0 && !isFence:
			return "", errors.New("it does not start with frontmatter")
		case header.Len() > 0 && isFence:
			return header.String(), nil
		case err != nil:
			return "", errors.New("its frontmatter never ends")
		}
		header.WriteString(line)
	}
}

func decodeHeader(header string) (Record, error) {
	var r Record
	err := yaml.Unmarshal([]byte(header), &r)
	switch {
	case r.Format > Format:
		return Record{}, fmt.Errorf("it has format %d and this apx knows only %d; upgrade apx", r.Format, Format)
	case err != nil:
		return Record{}, errors.New(strings.Join(strings.Fields(err.Error()), " "))
	case r.Format < 1 || !IsID(r.ID) || r.Status == "" || r.Started.IsZero():
		return Record{}, errors.New("its format, id, status or start time is missing or malformed")
	}
	// One record that JSON cannot hold must not break a list of them.
	if _, err := json.Marshal([]any{r.Started, r.Completed, r.ResetsAt, r.CostUSD}); err != nil {
		return Record{}, errors.New("its times or its cost are out of range")
	}
	return r, nil
}

func splitBody(body string) (prompt, reply string) {
	quoted, reply, _ := strings.Cut(body, "\n"+replyHeading+"\n")
	var lines []string
	for line := range strings.SplitSeq(quoted, "\n") {
		if text, ok := strings.CutPrefix(line, ">"); ok {
			lines = append(lines, strings.TrimPrefix(text, " "))
		}
	}
	return strings.Join(lines, "\n"), strings.TrimSuffix(strings.TrimPrefix(reply, "\n"), "\n")
}
