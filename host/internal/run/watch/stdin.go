package watch

import (
	"errors"
	"os"
	"sync"
	"time"
)

// maxBacklog is how much may wait for a CLI that does not read. It leaves room for the largest prompt and its images.
const maxBacklog = 256 << 20

// A CLI may quit as soon as its stdin is closed, with output still on its way. So that is closed only when its stdout has been
// quiet for quietTime, or else after quietPatience.
const (
	quietTime     = 200 * time.Millisecond
	quietPatience = 1500 * time.Millisecond
)

var errBacklog = errors.New("its plugin has sent it more than 256 MiB that it has not read")

// StdinPipe writes to a CLI without ever waiting for it, since that may be waiting for its output to be read.
type StdinPipe struct {
	file *os.File
	more chan struct{}
	// printed is signalled when the CLI has printed more.
	printed chan struct{}

	mu      sync.Mutex
	waiting []byte
	closing bool
}

// NewStdinPipe also returns the CLI's end. The caller must close that, and abandon the pipe.
func NewStdinPipe(start []byte) (*StdinPipe, *os.File, error) {
	cliEnd, file, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	p := &StdinPipe{file: file, more: make(chan struct{}, 1), printed: make(chan struct{}, 1), waiting: start}
	nudge(p.more)
	go p.deliver()
	return p, cliEnd, nil
}

// write adds data, and with last closes the pipe after it.
func (p *StdinPipe) write(data []byte, last bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closing {
		return nil
	}
	if len(p.waiting)+len(data) > maxBacklog {
		return errBacklog
	}
	p.waiting = append(p.waiting, data...)
	p.closing = last
	nudge(p.more)
	return nil
}

func (p *StdinPipe) isClosing() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.closing
}

// Abandon drops what has not been written. It may be called twice, and on nil.
func (p *StdinPipe) Abandon() {
	if p != nil {
		_ = p.write(nil, true) // which cannot pass the limit
		p.file.Close()
	}
}

func (p *StdinPipe) deliver() {
	defer p.file.Close()
	for range p.more {
		p.mu.Lock()
		data := p.waiting
		last := p.closing
		p.waiting = nil
		p.mu.Unlock()
		_, _ = p.file.Write(data) // a CLI that has closed its end says why in its output
		if last {
			p.awaitQuiet()
			return
		}
	}
}

func (p *StdinPipe) awaitQuiet() {
	patience := time.After(quietPatience)
	for {
		select {
		case <-p.printed:
			continue
		case <-time.After(quietTime):
		case <-patience:
		}
		return
	}
}
