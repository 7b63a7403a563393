package client

// An agent must replay a session's history before it answers session/load. Some answer first, and nothing marks where the
// history then ends and the new turn begins. So the prompt waits for one more answer, which is enough for an agent that does
// one thing at a time. For any other, the history ends with the session's last reply, which apx knows by a fingerprint.

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"strings"

	"github.com/apx-runtimes/apx/sdk"
)

// fingerprint stands for a text without its white space, which depends on how the chunks were joined.
type fingerprint struct {
	Size int
	Sum  string
}

// digest takes a text in pieces. The zero value is ready to use.
type digest struct {
	size int
	hash hash.Hash
}

func (d *digest) add(text string) {
	if d.hash == nil {
		d.hash = sha256.New()
	}
	for word := range strings.FieldsSeq(text) {
		d.size += len(word)
		d.hash.Write([]byte(word))
	}
}

func (d *digest) fingerprint() fingerprint {
	if d.size == 0 {
		return fingerprint{}
	}
	return fingerprint{Size: d.size, Sum: hex.EncodeToString(d.hash.Sum(nil))}
}

func fingerprintOf(text string) fingerprint {
	var d digest
	d.add(text)
	return d.fingerprint()
}

// history follows the replay of a loaded session.
type history struct {
	lastReply fingerprint
	// hasBegun tells that some message has been replayed.
	hasBegun bool
	// isOpen tells that a message of the user's has been replayed, and the last reply has not come since.
	isOpen bool
	// isLate tells that such a message has come after the prompt.
	isLate bool
	// isComplete tells that the last reply came before the prompt. A message of the user's is then an echo of that prompt.
	isComplete bool
	// said is the agent's text since the last such message or tool call.
	said digest
	// held are the updates that may yet turn out to be history.
	held     []json.RawMessage
	heldSize int
}

// sift takes the next update, and returns those that are now known to be of the new turn.
func (h *history) sift(raw json.RawMessage, isPrompted bool) []json.RawMessage {
	u := Decode[update](raw)
	h.hasBegun = h.hasBegun || strings.HasSuffix(u.SessionUpdate, "_message_chunk")
	switch {
	case isPrompted && h.isComplete:
		return []json.RawMessage{raw}
	case u.SessionUpdate == "user_message_chunk":
		*h = history{lastReply: h.lastReply, hasBegun: true, isOpen: true, isLate: isPrompted}
		return nil
	case !h.isOpen:
		return []json.RawMessage{raw}
	case u.SessionUpdate == "agent_message_chunk":
		h.said.add(u.text())
	case u.SessionUpdate == "tool_call":
		h.said = digest{}
	}
	if h.said.size > 0 && h.said.size == h.lastReply.Size && h.said.fingerprint() == h.lastReply {
		*h = history{lastReply: h.lastReply, hasBegun: true, isComplete: !isPrompted}
		return nil
	}
	if !isPrompted {
		return nil
	}
	h.held = append(h.held, raw)
	h.heldSize += len(raw)
	// Of a replay that began in time, only the rest of the last reply can still come.
	canBeHistory := h.isLate || u.SessionUpdate == "agent_message_chunk" && h.said.size < h.lastReply.Size
	if canBeHistory && h.heldSize < sdk.MaxReply {
		return nil
	}
	return h.release()
}

// release gives up waiting for the last reply, and returns what has come since the user's last message.
func (h *history) release() []json.RawMessage {
	held := h.held
	*h = history{isComplete: true}
	return held
}
