package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sys/unix"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
)

const stdinPatience = 3 * time.Second

// verbatim takes the next word as a flag's value even if it starts with a dash, as another CLI's flags and Markdown lists do.
func verbatim(ctx *kong.DecodeContext, target reflect.Value) error {
	token := ctx.Scan.Pop()
	value, ok := token.Value.(string)
	if token.IsEOL() || !ok {
		return errors.New("it needs a value")
	}
	if target.Kind() == reflect.Slice {
		target.Set(reflect.Append(target, reflect.ValueOf(value)))
	} else {
		target.SetString(value)
	}
	return nil
}

// stdinFlag is for the commands that take a prompt.
type stdinFlag struct {
	NoStdin bool `help:"Do not add piped input to the prompt."`
}

// prompt joins the words, and adds what is piped in. Words of "-" or none mean that stdin is the prompt.
func (f stdinFlag) prompt(c *console, words []string) (string, error) {
	typed := strings.Join(words, " ")
	fromStdin := typed == "-" || len(words) == 0
	switch {
	case fromStdin && f.NoStdin, len(words) == 0 && isTerminal(c.stdin):
		return "", fault.Usage.Errorf("there is no prompt; give it in quotes, or pipe it in")
	case fromStdin:
		return files.ReadText(c.stdin, "the prompt on stdin")
	case f.NoStdin || isTerminal(c.stdin):
		return typed, nil
	case !readable(c.stdin, stdinPatience):
		c.warn("stdin was silent for 3s, so it is not part of the prompt; pass --no-stdin to skip the wait, or - as the prompt to wait for it")
		return typed, nil
	}
	defer time.AfterFunc(stdinPatience, func() { fmt.Fprintln(c.stderr, "apx: waiting for stdin to end; --no-stdin leaves it out") }).Stop()
	piped, err := files.ReadText(c.stdin, "the input on stdin")
	if strings.TrimSpace(piped) == "" {
		return typed, err
	}
	return typed + "\n\n" + piped, err
}

// readable waits for a first byte or the end, without taking either.
func readable(file *os.File, patience time.Duration) bool {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLIN}}, int(time.Until(deadline).Milliseconds())+1)
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
	return false
}

// ask puts a question on the terminal. Anything but yes is no.
func (c *console) ask(ctx context.Context, question string) bool {
	c.stdout.Flush()
	fmt.Fprint(c.stderr, plain.Text(question)+" [y/N] ")
	answer, _ := c.readLine(ctx)
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}

// lineRead is how the reading of one line has ended.
type lineRead struct {
	line string
	err  error
}

// readLine reads a line from stdin, without its surrounding space.
// A read cannot be cancelled, so one that ctx has cut short gives its line to the next call.
func (c *console) readLine(ctx context.Context) (string, error) {
	if c.lines == nil {
		c.lines = bufio.NewReader(c.stdin)
	}
	if c.reading == nil {
		done := make(chan lineRead, 1)
		c.reading = done
		go func() {
			line, err := c.lines.ReadString('\n')
			done <- lineRead{line, err}
		}()
	}
	select {
	case read := <-c.reading:
		c.reading = nil
		return strings.TrimSpace(read.line), read.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
