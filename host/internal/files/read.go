package files

import (
	"errors"
	"io"
	"io/fs"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/apx-runtimes/apx/host/internal/fault"
)

// MaxText is the most that apx reads from one typed file, and the most that prompt and system prompt hold together.
const MaxText = 8 << 20

// ReadText reads r as UTF-8, or as what its byte order mark says. name is for messages.
func ReadText(r io.Reader, name string) (string, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	text, err := io.ReadAll(io.LimitReader(decoded, MaxText+1))
	if len(text) > MaxText {
		return "", fault.Usage.Errorf("%s is over the limit of 8 MiB; shorten it, or name a file for the runtime to read", name)
	}
	return strings.ToValidUTF8(string(text), "\uFFFD"), err
}

// ReadTextFile is ReadText for a file. One that does not exist is empty.
func ReadTextFile(path string) (string, error) {
	file, err := Open(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", nil
	case Exhausted(err):
		return "", err
	case err != nil:
		return "", fault.Usage.Errorf("%w", err)
	}
	defer file.Close()
	return ReadText(file, path)
}

// CheckText refuses text for the file at path if [ReadText] would then refuse that file. The message ends with next.
func CheckText(path, text, next string) error {
	// Decoding can make text longer, so its length does not tell.
	if _, err := ReadText(strings.NewReader(text), path); err != nil {
		return wouldBeTooLong(path, next)
	}
	return nil
}

func wouldBeTooLong(path, next string) error {
	return fault.Usage.Errorf("%s would be over the limit of 8 MiB, so it was not written; %s", path, next)
}

// Tail returns the end of a file, which may start within a character.
func Tail(path string, size int64) ([]byte, error) {
	file, err := Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, max(0, Size(path)-size), size))
}
