package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/apx-runtimes/apx/host/internal/plain"
)

// verbatim takes the next word as a flag's value even if it starts with a dash, as another CLI's flags and Markdown lists do.
func verbatim(ctx *kong.DecodeContext, target reflect.Value) error {
	token := ctx.Scan.Pop()
	value, ok := token.Value.(string)
	if token.IsEOL() || !ok {
		return errors.New("it needs a value")
	}
	switch target.Kind() {
	case reflect.Slice:
		target.Set(reflect.Append(target, reflect.ValueOf(value)))
	case reflect.Pointer:
		target.Set(reflect.ValueOf(&value))
	default:
		target.SetString(value)
	}
	return nil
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
