// Package spool gives a program a pipe to print to, and copies that to a file. Some event loops cannot write to a file.
//
// The copier is a process of its own, which lasts for as long as anything has the pipe open. So, as with the file itself,
// nothing that is printed depends on whoever started the program.
package spool

import (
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
	// Closing request asks for a flush. The copier closes its end of flushed when that is done, or as it ends.
	request, flushed *os.File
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
	s := &Spool{request: writers[1], flushed: readers[2]}
	if err == nil {
		_, err = install.Start(executor.Command{Args: []string{Command}, Env: env, Stdin: output, Stdout: file, ExtraFiles: []*os.File{request, flushed}})
	}
	if err != nil {
		closeAll(writers[0], s.request, s.flushed)
		return nil, nil, err
	}
	return s, writers[0], nil
}

// Flush waits until the file has all that has been printed so far, though the pipe may still be open.
// Only the first call counts, and it may be called on nil.
func (s *Spool) Flush() {
	if s == nil {
		return
	}
	s.request.Close()
	_ = s.flushed.SetReadDeadline(time.Now().Add(flushPatience)) // This fails only after the first call.
	_, _ = io.Copy(io.Discard, s.flushed)                        // After an error there is nothing more to wait for.
	s.flushed.Close()
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}
