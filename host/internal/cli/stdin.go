package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/apx-runtimes/apx/host/internal/cli/term"
	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/service"
)

const stdinPatience = 3 * time.Second

var errLateInput = &service.Objection{
	Message: "input came on stdin after it had been skipped, so the prompt lacked it",
	Hint:    "pass --stdin to wait for it, or --no-stdin to leave it out",
}

// stdinFlag is for the commands that take a prompt.
type stdinFlag struct {
	Stdin   bool `xor:"stdin" help:"Wait for piped input however long it takes, and fail if there is none."`
	NoStdin bool `xor:"stdin" help:"Do not add piped input to the prompt."`
	// isOptional tells that the command has a prompt from elsewhere, so that stdin is read only if it is asked for.
	isOptional bool
}

// prompt joins the words, and adds what is piped in. Words of "-" or none mean that stdin is the prompt.
func (f stdinFlag) prompt(c *console, words []string) (string, error) {
	typed := strings.Join(words, " ")
	fromStdin := typed == "-" || len(words) == 0
	switch {
	case f.isOptional && !f.Stdin && typed != "-":
		return typed, nil
	case fromStdin && f.NoStdin, len(words) == 0 && term.Is(c.stdin):
		return "", fault.Usage.Errorf("there is no prompt; give it in quotes, or pipe it in")
	case fromStdin:
		return files.ReadText(c.stdin, "the prompt on stdin")
	case f.Stdin && term.Is(c.stdin):
		return "", fault.Usage.Errorf("--stdin waits for piped input, but stdin is the terminal; pipe something in, or leave it out")
	case f.NoStdin || term.Is(c.stdin):
		return typed, nil
	case !f.Stdin && !readable(c.stdin, stdinPatience):
		c.warn("stdin was silent for 3s, so it is not part of the prompt; pass --no-stdin to skip the wait, or --stdin to wait for it")
		c.skippedStdin = true
		return typed, nil
	}
	if !f.Stdin {
		slow := time.AfterFunc(stdinPatience, func() { fmt.Fprintln(c.stderr, "apx: waiting for stdin to end; --no-stdin leaves it out") })
		defer slow.Stop()
	}
	piped, err := files.ReadText(c.stdin, "the input on stdin")
	switch {
	case err != nil:
		return "", err
	case strings.TrimSpace(piped) != "":
		return typed + "\n\n" + piped, nil
	case f.Stdin:
		return "", fault.Usage.Errorf("stdin was empty, and --stdin needs input; check the command before the pipe")
	}
	return typed, nil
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

// untilLateInput returns a context that also ends, with errLateInput as its cause, if input comes that the prompt went without.
func (c *console) untilLateInput(ctx context.Context) context.Context {
	if !c.skippedStdin {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		input := bufio.NewReader(c.stdin)
		for {
			r, _, err := input.ReadRune()
			if err != nil {
				return
			}
			if !unicode.IsSpace(r) {
				cancel(errLateInput)
				return
			}
		}
	}()
	return ctx
}

// lateInputOr returns errLateInput if that is what has ended ctx.
func lateInputOr(ctx context.Context, err error) error {
	if errors.Is(context.Cause(ctx), errLateInput) {
		return errLateInput
	}
	return err
}
