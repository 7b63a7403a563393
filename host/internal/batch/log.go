package batch

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
)

// logReader reads a file of JSON lines to which several processes add.
type logReader[Line any] struct {
	path   string
	offset int64
}

// readOn passes seen each line that has been added. One that was torn is left out.
func (l *logReader[Line]) readOn(seen func(Line)) error {
	file, err := os.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(l.offset, io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(file); ; {
		text, err := lines.ReadBytes('\n')
		isLast := errors.Is(err, io.EOF)
		if err != nil && !isLast {
			return err
		}
		var line Line
		isWhole := json.Unmarshal(text, &line) == nil
		if isWhole {
			seen(line)
		}
		if isWhole || !isLast { // The last may still be being written.
			l.offset += int64(len(text))
		}
		if isLast {
			return nil
		}
	}
}
