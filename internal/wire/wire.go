// Package wire holds what both ends of the plugin protocol agree on: the code generated from
// sdk/proto, the handshake and the limits.
package wire

import (
	"strings"

	"github.com/hashicorp/go-plugin"
)

// Handshake identifies an apx runtime plugin and its protocol version.
var Handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "APX_PLUGIN", MagicCookieValue: "runtime"}

// PluginName is the key of the one service in go-plugin's plugin set.
const PluginName = "runtime"

// Capabilities that a plugin can list in its description.
const (
	CanFollowUp   = "follow_up"
	CanInteract   = "interactive"
	HasEvents     = "events"
	HasTranscript = "transcript"
	CanReadDirs   = "read_dirs"
	CanRedirect   = "redirect"
	HasNeeds      = "sandbox"
	HasKeys       = "keys"
	CanConverse   = "two_way"
	HasPreflight  = "preflight"
	IsLiteral     = "literal_prompt"
	HasCost       = "cost"
)

const (
	// MaxLine is the longest line of output, in bytes.
	MaxLine = 64 << 20
	// MaxEventText is the most text that one event carries, in bytes.
	MaxEventText = 64 << 10
	// MaxToolOutput is how much of the start of a tool's output is kept, in bytes.
	MaxToolOutput = 2 << 10
)

// Text makes s fit for a protobuf string, which must be valid UTF-8.
func Text(s string) string {
	return strings.ToValidUTF8(s, "\uFFFD")
}

// Clip is Text for at most limit bytes of s, with an ellipsis where the rest was.
func Clip(s string, limit int) string {
	if len(s) <= limit {
		return Text(s)
	}
	return strings.ToValidUTF8(s[:limit], "") + "…"
}

// Convert maps a list between two kinds of string.
func Convert[To, From ~string](list []From) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = To(item)
	}
	return converted
}
