package sdk

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/apx-runtimes/apx/internal/wire"
)

// Line is one line of output, without its line ending. Text may be any bytes, and is valid only
// until the function that received it returns.
type Line struct {
	Text   []byte
	Stderr bool
}

// JSON decodes the line into v, and tells whether it was a JSON object. A field of an unexpected
// type is left at its zero value, because CLIs change their output between releases.
func (l Line) JSON(v any) bool {
	if !bytes.HasPrefix(bytes.TrimSpace(l.Text), []byte("{")) {
		return false
	}
	err := json.Unmarshal(l.Text, v)
	_, mismatch := errors.AsType[*json.UnmarshalTypeError](err)
	return err == nil || mismatch
}

// Lines calls visit with each line of stdout, then with each line of stderr.
func (o Outcome) Lines(visit func(Line)) error {
	if err := ReadLines(o.StdoutFile, visit); err != nil {
		return err
	}
	return ReadLines(o.StderrFile, func(l Line) { visit(Line{Text: l.Text, Stderr: true}) })
}

// ReadLines calls visit with each line of a file, passing over any that is longer than 64 MiB.
func ReadLines(path string, visit func(Line)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// A process that the CLI left behind may still be adding to the file.
	lines := lineSplitter{visit: visit}
	_, err = io.Copy(&lines, io.LimitReader(file, info.Size()))
	lines.flush()
	return err
}

// lineSplitter turns chunks into lines.
type lineSplitter struct {
	visit   func(Line)
	stderr  bool
	pieces  [][]byte // joined once: a buffer that doubles would hold a long line several times over
	pending int
}

func (s *lineSplitter) Write(chunk []byte) (int, error) {
	for piece := range bytes.Lines(chunk) {
		whole := piece[len(piece)-1] == '\n'
		if whole && s.pending == 0 {
			s.emit(piece)
			continue
		}
		s.pending += len(piece)
		if s.pending <= wire.MaxLine+len("\r\n") {
			s.pieces = append(s.pieces, bytes.Clone(piece))
		} else {
			s.pieces = nil
		}
		if whole {
			s.flush()
		}
	}
	return len(chunk), nil
}

func (s *lineSplitter) flush() {
	line := bytes.Join(s.pieces, nil)
	s.pieces, s.pending = nil, 0
	if len(line) > 0 {
		s.emit(line)
	}
}

func (s *lineSplitter) emit(line []byte) {
	line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
	s.visit(Line{Text: line, Stderr: s.stderr})
}
