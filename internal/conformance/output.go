package conformance

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// parse reads output as that of a plain run.
func (s *subject) parse(output string, exitCode int, end sdk.End) (sdk.Result, error) {
	if s.setting.State == nil {
		c, _ := s.build(nil) // another check reports its failure
		s.setting.State = c.State
	}
	stdout, stdoutErr := s.write("stdout", output)
	stderr, stderrErr := s.write("stderr", output)
	if err := cmp.Or(stdoutErr, stderrErr); err != nil {
		return sdk.Result{}, err
	}
	result, err := s.ParseResult(s.ctx, s.setting, sdk.Outcome{ExitCode: exitCode, End: end, StdoutFile: stdout, StderrFile: stderr})
	if f := result.Failure; f != nil && !slices.Contains(pluginclient.FailureKinds, f.Kind) {
		return result, fmt.Errorf("%q is not a kind of failure; they are %q", f.Kind, pluginclient.FailureKinds)
	}
	return result, err
}

func (s *subject) readsEmptyOutput() error {
	for end, exitCode := range map[sdk.End]int{sdk.EndExit: 0, sdk.EndTimeout: -1, sdk.EndLost: -1} {
		result, err := s.parse("", exitCode, end)
		if err != nil {
			return fmt.Errorf("on empty output: %w; a CLI can end before it prints anything", err)
		}
		if end == sdk.EndLost && result.Failure == nil {
			return errors.New("it gave no failure for a lost run with no output, so apx would record that as completed")
		}
	}
	return nil
}

func (s *subject) survivesAnyOutput() error {
	for _, output := range []struct{ name, text string }{
		{"invalid UTF-8", "caf\xe9 \xff\x00\x1b[31m\r\n\xf0\x9f"},
		{"JSON that is cut short", `{"type":"result","result":"hal`},
		{"JSON of other shapes", "null\n[]\n7\n{}\n" + `{"type":null,"message":7,"item":[],"part":"x","usage":true,"error":[{}]}` + "\n"},
		{"a 5 MB line", strings.Repeat("x", 5<<20)},
	} {
		_, err := s.parse(output.text, 1, sdk.EndExit)
		if err == nil && s.Info.Events {
			err = s.stream(output.text)
		}
		if err == nil && s.Info.TwoWay {
			err = s.converse(output.text)
		}
		if err == nil && s.Info.Transcript {
			err = s.readTranscript(output.text)
		}
		if err != nil {
			return fmt.Errorf("on %s: %w", output.name, err)
		}
	}
	return nil
}

func (s *subject) stream(output string) error {
	stream, err := s.Events(s.ctx, s.setting, func([]sdk.Event) {})
	if err != nil {
		return err
	}
	for chunk := range slices.Chunk([]byte(output), min(len(output)/3+1, 64<<10)) {
		if err := cmp.Or(stream.Send(false, chunk), stream.Send(true, chunk)); err != nil {
			return err
		}
	}
	return stream.Finish()
}

func (s *subject) readTranscript(content string) error {
	path, err := s.write("transcript", content)
	if err == nil {
		_, err = s.LocateTranscript(s.ctx, s.setting, freshUUID)
	}
	return cmp.Or(err, s.ReadTranscript(s.ctx, s.setting, path, func(sdk.Message) {}))
}
