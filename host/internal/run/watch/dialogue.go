package watch

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/apx-runtimes/apx/host/internal/plugin"
	"github.com/apx-runtimes/apx/host/internal/run/adapter"
	"github.com/apx-runtimes/apx/internal/pluginclient"
	"github.com/apx-runtimes/apx/sdk"
)

// dialogueCalls is how often one input is given its two tries. A two-way run cannot go on without its plugin, as another can.
const dialogueCalls = 3

var errNotPure = errors.New("after a restart it answered the same input differently, so what the CLI has been told is not what it believes")

// dialogue gets the plugin's reaction to each input of a two-way run exactly once, however often the plugin has to be restarted.
type dialogue struct {
	plugin  *adapter.Adapter
	request sdk.Request
	out     *output

	conversation *pluginclient.Conversation
	// journal is in memory, because the CLI's stdin does not outlive this process.
	journal []turn
}

// turn is an input that has had its reaction. A chunk of output has only its size, since the files have the rest.
type turn struct {
	kind     pluginclient.InputKind
	size     int
	question string
	reaction [sha256.Size]byte
}

// fingerprint covers what a reaction does to the CLI or asks of a person.
func fingerprint(r sdk.Reaction) [sha256.Size]byte {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q %q %t ", r.Questions, r.Withdrawn, r.CloseStdin)
	hash.Write(r.Stdin)
	return [sha256.Size]byte(hash.Sum(nil))
}

// exchange journals an input with its reaction before the caller can act on that. One that has had none is sent again.
func (d *dialogue) exchange(ctx context.Context, input pluginclient.Input) (reaction sdk.Reaction, err error) {
	for range dialogueCalls {
		err = d.plugin.Call(ctx, func(client *pluginclient.Client) (err error) {
			if err := d.catchUp(ctx, client); err != nil {
				return err
			}
			reaction, err = d.conversation.Exchange(input)
			return err
		})
		if _, broken := errors.AsType[*plugin.BrokenError](err); !broken {
			break
		}
	}
	if err != nil {
		return sdk.Reaction{}, err
	}
	d.journal = append(d.journal, turn{kind: input.Kind, size: len(input.Data), question: input.Question, reaction: fingerprint(reaction)})
	return reaction, nil
}

// catchUp plays the journal to a plugin process that is new.
func (d *dialogue) catchUp(ctx context.Context, client *pluginclient.Client) error {
	if d.conversation.IsWith(client) {
		return nil
	}
	conversation, err := client.Converse(ctx, d.plugin.Setting, d.request)
	if err != nil {
		return err
	}
	offsets := map[pluginclient.InputKind]int64{}
	for _, t := range d.journal {
		data := make([]byte, t.size)
		if err := d.out.readAgain(t.kind == pluginclient.Stderr, offsets[t.kind], data); err != nil {
			return err
		}
		offsets[t.kind] += int64(t.size)
		reaction, err := conversation.Exchange(pluginclient.Input{Kind: t.kind, Data: data, Question: t.question})
		if err != nil {
			return err
		}
		if fingerprint(reaction) != t.reaction {
			return errNotPure
		}
	}
	d.conversation = conversation
	return nil
}
