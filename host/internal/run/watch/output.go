package watch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/session"
	"github.com/apx-runtimes/apx/internal/wire"
)

const chunkSize = 64 << 10

var errOverlong = errors.New("a line is over the limit")

// sender passes a chunk of output on.
type sender func(stderr bool, data []byte) error

// output reads a CLI's stdout and stderr as they grow. It journals the order of the chunks, which the files do not keep,
// so that a plugin that starts again gets the very same input and so gives the same events.
type output struct {
	stdout, stderr tail
	// journal is in memory, because only this process ever replays it.
	journal []chunk
	buffer  []byte
}

// chunk is one entry of the journal. It starts where the last of the same stream ended.
type chunk struct {
	stderr bool
	size   int32
}

func openOutput(dir session.RunDir) (*output, error) {
	stdout, err := os.Open(dir.Stdout())
	if err != nil {
		return nil, err
	}
	stderr, err := os.Open(dir.Stderr())
	if err != nil {
		stdout.Close()
		return nil, err
	}
	return &output{
		stdout: tail{file: stdout, end: math.MaxInt64},
		stderr: tail{file: stderr, end: math.MaxInt64},
		buffer: make([]byte, chunkSize),
	}, nil
}

func (o *output) close() {
	o.stdout.file.Close()
	o.stderr.file.Close()
}

func (o *output) tailOf(stderr bool) *tail {
	if stderr {
		return &o.stderr
	}
	return &o.stdout
}

// replay sends every chunk so far again, in the same order.
func (o *output) replay(send sender) error {
	offsets := map[bool]int64{}
	for _, c := range o.journal {
		data := o.buffer[:c.size]
		if err := o.readAgain(c.stderr, offsets[c.stderr], data); err != nil {
			return err
		}
		offsets[c.stderr] += int64(c.size)
		if err := send(c.stderr, data); err != nil {
			return err
		}
	}
	return nil
}

// readAgain fills data with what has been sent before.
func (o *output) readAgain(stderr bool, offset int64, data []byte) error {
	if _, err := o.tailOf(stderr).file.ReadAt(data, offset); err != nil {
		return fmt.Errorf("the output cannot be read again: %w", err)
	}
	return nil
}

// advance sends the next chunk of each stream, and tells whether there was any.
func (o *output) advance(send sender) (bool, error) {
	sent := false
	for _, stderr := range []bool{false, true} {
		data, err := o.tailOf(stderr).next(o.buffer)
		if err != nil {
			return false, err
		}
		if len(data) == 0 {
			continue
		}
		o.journal = append(o.journal, chunk{stderr: stderr, size: int32(len(data))})
		if err := send(stderr, data); err != nil {
			return false, err
		}
		sent = true
	}
	return sent, nil
}

// freeze makes the output end where the files do now: a child that the CLI left behind may never stop writing.
// Only the first call counts.
func (o *output) freeze() {
	for _, t := range []*tail{&o.stdout, &o.stderr} {
		t.end = min(t.end, files.Size(t.file.Name()))
	}
}

// tail reads a growing file and measures its lines.
type tail struct {
	file        *os.File
	offset, end int64
	// line is the length of the last line so far.
	line int
}

// next returns what has been added since the last call, or errOverlong.
func (t *tail) next(buffer []byte) ([]byte, error) {
	room := max(0, min(int64(len(buffer)), t.end-t.offset))
	n, err := t.file.ReadAt(buffer[:room], t.offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	data := buffer[:n]
	// Only the line that the chunk starts in can be too long, since a chunk is far smaller than the limit.
	first, _, ended := bytes.Cut(data, []byte("\n"))
	if t.line+len(first) > wire.MaxLine {
		return nil, errOverlong
	}
	t.line += n
	if ended {
		t.line = n - 1 - bytes.LastIndexByte(data, '\n')
	}
	t.offset += int64(n)
	return data, nil
}
