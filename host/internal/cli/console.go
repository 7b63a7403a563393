package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/apx-runtimes/apx/host/internal/cli/term"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/plain"
	"github.com/apx-runtimes/apx/host/internal/session"
)

// console is the three standard streams. Data goes to stdout, and everything else to stderr.
type console struct {
	stdin *os.File
	// lines reads stdin for the commands that hold a dialogue.
	lines *bufio.Reader
	// reading is set while a line is being read.
	reading chan lineRead
	stdout  *bufio.Writer
	stderr  *os.File
	// onTerminal tells that stdout is one.
	onTerminal bool
	// skippedStdin tells that a prompt has gone without stdin, because that was silent.
	skippedStdin bool
	// warned has the warnings so far.
	warned []string
}

func newConsole() *console {
	return &console{stdin: os.Stdin, stdout: bufio.NewWriter(os.Stdout), stderr: os.Stderr, onTerminal: term.Is(os.Stdout)}
}

// say writes a line to stderr.
func (c *console) say(format string, args ...any) {
	c.stdout.Flush() // keeps the two streams in order on one screen
	fmt.Fprintln(c.stderr, plain.Text(fmt.Sprintf(format, args...)))
}

func (c *console) warn(warnings ...string) {
	for _, warning := range warnings {
		c.say("apx: warning: %s", warning)
		c.warned = append(c.warned, session.WarningLine(warning))
	}
}

// warnUnlessRepeated is for a warning that each record of a list may give.
func (c *console) warnUnlessRepeated(warning string) {
	if len(c.warned) == 0 || c.warned[len(c.warned)-1] != session.WarningLine(warning) {
		c.warn(warning)
	}
}

// warnOfNew leaves out what has been said.
func (c *console) warnOfNew(warnings ...string) {
	for _, warning := range warnings {
		if !slices.Contains(c.warned, session.WarningLine(warning)) {
			c.warn(warning)
		}
	}
}

// printf writes one of apx's own lines to stdout.
func (c *console) printf(format string, args ...any) {
	fmt.Fprintln(c.stdout, plain.Text(fmt.Sprintf(format, args...)))
}

// printText writes text to stdout: as it is for a program, and without control sequences for a terminal.
func (c *console) printText(text string) {
	if c.onTerminal {
		text = plain.Text(text)
	}
	_, _ = c.stdout.WriteString(text) // Flush reports the error
	if text != "" && !strings.HasSuffix(text, "\n") {
		_ = c.stdout.WriteByte('\n')
	}
}

func (c *console) printJSON(v any) error {
	encoder := json.NewEncoder(c.stdout)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(v)
}

// printTable lines up the rows. An empty cell before the last shows as a dash.
func (c *console) printTable(rows [][]string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = plain.Line(cell, 1000)
			if row[i] == "" && i < len(row)-1 {
				row[i] = "-"
			}
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	table.Flush()
	for line := range strings.Lines(text.String()) {
		fmt.Fprintln(c.stdout, strings.TrimRight(line, " \n"))
	}
}

// printList prints items as a JSON array or as a table. With no items and no --json, it says empty on stderr.
func printList[T any](c *console, asJSON bool, items []T, empty string, header []string, row func(T) []string) error {
	if asJSON {
		return c.printJSON(append([]T{}, items...))
	}
	if len(items) == 0 {
		c.say("%s", empty)
		return nil
	}
	c.printTable(tableOf(header, items, row))
	return nil
}

func tableOf[T any](header []string, items []T, row func(T) []string) [][]string {
	rows := [][]string{header}
	for _, item := range items {
		rows = append(rows, row(item))
	}
	return rows
}

// printFields prints pairs of name and value, leaving out those with no value.
func (c *console) printFields(pairs ...string) {
	for i := 0; i < len(pairs); i += 2 {
		if value := pairs[i+1]; value != "" {
			c.printf("%-12s %s", pairs[i]+":", strings.ReplaceAll(value, "\n", "\n"+strings.Repeat(" ", 13)))
		}
	}
}

// printStream is printText for a file of any size, which it closes.
func (c *console) printStream(file io.ReadCloser) error {
	defer file.Close()
	if !c.onTerminal {
		_, err := io.Copy(c.stdout, file)
		return err
	}
	for lines := bufio.NewReaderSize(file, 1<<20); ; {
		line, err := lines.ReadSlice('\n')
		_, _ = c.stdout.WriteString(plain.Text(string(line)))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (c *console) printJSONLine(v any) error {
	return cmp.Or(files.WriteJSONLine(c.stdout, v), c.stdout.Flush())
}

// localMinute is a time for a table. The zero time is empty.
func localMinute(moment time.Time) string {
	if moment.IsZero() {
		return ""
	}
	return moment.Local().Format("2006-01-02 15:04")
}
