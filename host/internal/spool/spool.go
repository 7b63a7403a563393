// Package spool gives a program a pipe to print to, and copies that to a file. Some event loops cannot write to a file.
//
// The copier is a process of its own, which lasts for as long as anything has the pipe open. So, as with the file itself,
// nothing that is printed depends on whoever started the program.
package spool

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/install"
)

// flushPatience is for a copier that has been paused, or whose disk hangs.
const flushPatience = 10 * time.Second

// Spool is a copier that has started.
type Spool struct {
	// Closing request asks for a flush.
	request *os.File
	// done is closed once the copier has flushed or ended, and after killed if that is.
	done, killed chan struct{}
}

// Start starts a copier with this environment. It also returns the program's end of the pipe, which the caller must close.
func Start(file *os.File, env []string) (*Spool, *os.File, error) {
	var readers, writers [3]*os.File
	var err error
	for i := 0; i < len(readers) && err == nil; i++ {
		readers[i], writers[i], err = os.Pipe()
	}
	output, request, flushed := readers[0], readers[1], writers[2]
	defer closeAll(output, request, flushed)
	s := &Spool{request: writers[1], done: make(chan struct{}), killed: make(chan struct{})}
	if err == nil {
		_, err = install.Start(executor.Command{Args: []string{Command}, Env: env, Stdin: output, Stdout: file, ExtraFiles: []*os.File{request, flushed}})
	}
	if err != nil {
		closeAll(writers[0], s.request, readers[2])
		return nil, nil, err
	}
	go s.listen(readers[2])
	return s, writers[0], nil
}

// listen waits for the copier's one byte. Only a copier that is killed ends without it.
func (s *Spool) listen(flushed *os.File) {
	defer close(s.done)
	defer flushed.Close()
	if _, err := flushed.Read(make([]byte, 1)); errors.Is(err, io.EOF) {
		close(s.killed)
	}
}

// Killed is closed if the copier is killed before a flush, so that some output may be lost. It may be called on nil.
func (s *Spool) Killed() <-chan struct{} {
	if s == nil {
		return nil
	}
	return s.killed
}

// Flush waits until the file has all that has been printed so far, though the pipe may still be open.
// Only the first call counts, and it may be called on nil.
func (s *Spool) Flush() {
	if s == nil || s.request.Close() != nil {
		return
	}
	select {
	case <-s.done:
	case <-time.After(flushPatience):
	}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}
