package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// reactions are those of one conversation, in order.
type reactions []sdk.Reaction

func (played reactions) stdin() []byte {
	var written []byte
	for _, reaction := range played {
		written = append(written, reaction.Stdin...)
	}
	return written
}

func (played reactions) asks() bool {
	return slices.ContainsFunc(played, func(r sdk.Reaction) bool { return len(r.Questions) > 0 })
}

// play sends a conversation the output, each line in two pieces, and gives each question the same answer.
func (s *subject) play(client *pluginclient.Client, c sdk.Command, r sdk.Request, output []byte, answer pluginclient.InputKind) (reactions, error) {
	setting := s.setting
	if len(c.State) > 0 {
		setting.State = c.State
	}
	conversation, err := client.Converse(s.ctx, setting, r)
	if err != nil {
		return nil, err
	}
	var inputs []pluginclient.Input
	for line := range bytes.Lines(output) {
		for piece := range slices.Chunk(line, min(len(line)/2+1, 64<<10)) {
			inputs = append(inputs, pluginclient.Input{Kind: pluginclient.Stdout, Data: piece})
		}
	}
	inputs = append(inputs, pluginclient.Input{Kind: pluginclient.End})
	var played reactions
	for len(inputs) > 0 {
		reaction, err := conversation.Exchange(inputs[0])
		if err != nil {
			return nil, err
		}
		played = append(played, reaction)
		inputs = inputs[1:]
		for _, q := range slices.Backward(reaction.Questions) {
			inputs = slices.Insert(inputs, 0, pluginclient.Input{Kind: answer, Question: q.ID})
		}
	}
	return played, nil
}

// twoWayCommand is the one with the most to say: it asks, at the narrowest level, if the plugin can.
func (s *subject) twoWayCommand() (sdk.Command, sdk.Request, error) {
	r, err := s.request(func(r *sdk.Request) {
		if s.Info.Honours(sdk.OptionAsk) {
			r.Permission = s.Info.Permissions[0]
			r.Options.Ask = true
		}
	})
	if err != nil {
		return sdk.Command{}, sdk.Request{}, err
	}
	c, err := s.BuildArgs(s.ctx, s.setting, r)
	return c, r, err
}

// replaysExactly plays the sample twice in one process, and once in another.
func (s *subject) replaysExactly() error {
	if !s.Info.TwoWay {
		return nil
	}
	c, r, err := s.twoWayCommand()
	if err != nil {
		return err
	}
	restarted, err := pluginclient.Start(s.ctx, s.path, s.options)
	if err != nil {
		return err
	}
	defer restarted.Close()
	var first reactions
	for _, client := range []*pluginclient.Client{s.Client, s.Client, restarted} {
		played, err := s.play(client, c, r, s.Info.Sample, pluginclient.Allow)
		if err != nil {
			return err
		}
		if first == nil {
			first = played
		}
		if !reflect.DeepEqual(played, first) {
			return errors.New("the same inputs gave different reactions, so a restart would fail the run; use no clock, random id, order of a map or global variable")
		}
	}
	if len(first.stdin()) == 0 {
		return errors.New("it writes nothing in its sample, so a replay cannot be checked; give it output that the plugin answers")
	}
	if !slices.ContainsFunc(first, func(r sdk.Reaction) bool { return r.CloseStdin }) {
		return errors.New("it never closes stdin in its sample, so a CLI that waits for more would never end")
	}
	return nil
}

func (s *subject) asksQuestions(builder) error {
	if s.Info.Permissions[0] == sdk.Full {
		return errors.New("it has only the level full, which denies nothing")
	}
	c, r, err := s.twoWayCommand()
	if err != nil {
		return err
	}
	if !c.TwoWay {
		return errors.New("its command is not two-way, so no answer could reach the CLI")
	}
	allowed, err := s.play(s.Client, c, r, s.Info.Sample, pluginclient.Allow)
	if err != nil {
		return err
	}
	denied, err := s.play(s.Client, c, r, s.Info.Sample, pluginclient.Deny)
	switch {
	case err != nil:
		return err
	case !allowed.asks():
		return fmt.Errorf("its sample leads to no question at %s", r.Permission)
	case bytes.Equal(allowed.stdin(), denied.stdin()):
		return errors.New("the CLI is sent the same whether a question is allowed or denied")
	}
	return nil
}

// converse plays output that may be anything.
func (s *subject) converse(output string) error {
	c, r, err := s.twoWayCommand()
	if err == nil {
		_, err = s.play(s.Client, c, r, []byte(output), pluginclient.Deny)
	}
	return err
}
