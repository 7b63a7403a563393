package pin

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/jedisct1/go-minisign"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
)

// Key is a minisign public key. The zero Key stands for a release that is not signed.
type Key struct {
	// Text is the key in base64, as the second line of its file has it.
	Text string
}

// UnmarshalText takes the key alone, or the whole of its file. Its error never quotes the text, which may be the secret key by mistake.
func (k *Key) UnmarshalText(text []byte) error {
	lines := slices.DeleteFunc(filledLines(string(text)), func(line string) bool {
		return strings.HasPrefix(strings.ToLower(line), "untrusted comment:")
	})
	if len(lines) != 1 {
		return errNoKey
	}
	key := strings.TrimSpace(lines[0])
	if _, err := minisign.NewPublicKey(key); err != nil {
		return errNoKey
	}
	k.Text = key
	return nil
}

var errNoKey = errors.New("this is not a minisign public key, which is 56 characters on the second line of a file such as minisign.pub")

func filledLines(text string) []string {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' })
	return slices.DeleteFunc(lines, func(line string) bool { return strings.TrimSpace(line) == "" })
}

// ReadKey reads a public key's file.
func ReadKey(path string) (Key, error) {
	text, err := readKeyText(path)
	if err != nil {
		return Key{}, fault.Usage.Errorf("the key cannot be read: %w; name the file that has the author's public key", err)
	}
	var key Key
	if err := key.UnmarshalText([]byte(text)); err != nil {
		return Key{}, fault.Usage.Errorf("%s: %w", path, err)
	}
	return key, nil
}

func readKeyText(path string) (string, error) {
	file, err := os.Open(path) // not files.Open, since the user may name a pipe
	if err != nil {
		return "", err
	}
	defer file.Close()
	return files.ReadText(file, path)
}

func (k Key) public() minisign.PublicKey {
	public, _ := minisign.NewPublicKey(k.Text) // UnmarshalText has checked it
	return public
}

// ID is the short name that minisign shows for the key.
func (k Key) ID() string {
	if k == (Key{}) {
		return ""
	}
	return keyID(k.public().KeyId)
}

func keyID(id [8]byte) string { return fmt.Sprintf("%016X", binary.LittleEndian.Uint64(id[:])) }

// SignatureExtension is what minisign adds to a file's name for its signature by this key.
func (k Key) SignatureExtension() string {
	public := k.public()
	return public.SignatureDefaultExtension()
}

// Verify tells why signature is not this key's signature of content, if it is not. name is the content's, for messages.
func (k Key) Verify(name string, content []byte, signature string) error {
	decoded, err := minisign.DecodeSignature(strings.Join(filledLines(signature), "\n"))
	if err != nil {
		return fault.Usage.Errorf("%s%s is not a minisign signature, so nothing was pinned; get that file again", name, k.SignatureExtension())
	}
	public := k.public()
	if decoded.KeyId != public.KeyId {
		return fault.Usage.Errorf("%s is signed by the key %s, not by %s, so nothing was pinned; ask its author which key is theirs", name, keyID(decoded.KeyId), k.ID())
	}
	if _, err := public.Verify(content, decoded); err != nil {
		return fault.Usage.Errorf("%s does not match its signature, so nothing was pinned; one of the two files has changed since the signing, "+
			"if only in its line ends, so get both again", name)
	}
	return nil
}

// KeyFor returns the key that must have signed a new release of a plugin in this lock: the one that the lock has, or else given.
// It is the zero Key if the release need not be signed.
func (l Lock) KeyFor(id string, given Key) (Key, error) {
	var kept []Key
	for _, release := range l.Plugins[id] {
		if release.IsSigned() {
			kept = append(kept, release.Key)
		}
	}
	switch {
	case len(kept) == 0 && given == Key{} && l.RequireSignatures:
		return Key{}, fault.Usage.Errorf("%s sets require_signatures; pin a signed release with `apx plugin pin %s --from MANIFEST --key FILE`", l.Path, id)
	case len(kept) == 0 || slices.Contains(kept, given):
		return given, nil
	case given == Key{}:
		return kept[0], nil
	}
	return Key{}, fault.Usage.Errorf("%s has the key %s for %s, and this key is %s, so nothing was pinned; "+
		"if you know that its author has changed keys, run `apx plugin unpin %[3]s` first", l.Path, kept[0].ID(), id, given.ID())
}

// admit refuses an edit that would approve a binary without the signature that the lock asks for, or that would lose a pinned plugin's key.
func (l Lock) admit(id string, releases []Release) error {
	for _, release := range releases {
		isOld := slices.ContainsFunc(l.Plugins[id], func(old Release) bool { return old.Key == release.Key && maps.Equal(old.SHA256, release.SHA256) })
		if isOld {
			continue
		}
		key, err := l.KeyFor(id, release.Key)
		if err != nil {
			return err
		}
		if key != release.Key {
			return l.UnsignedError(id, key)
		}
	}
	signed := slices.IndexFunc(l.Plugins[id], Release.IsSigned)
	if signed >= 0 && len(releases) > 0 && !slices.ContainsFunc(releases, Release.IsSigned) {
		return fault.Usage.Errorf("%s would no longer have the key %s for %s, so it was not changed; "+
			"to go back to unsigned releases, run `apx plugin unpin %[3]s` first", l.Path, l.Plugins[id][signed].Key.ID(), id)
	}
	return nil
}

// UnsignedError refuses a pin that the lock's key for the plugin has not signed.
func (l Lock) UnsignedError(id string, key Key) error {
	return fault.Usage.Errorf("%s takes only releases of %s that the key %s has signed, so nothing was pinned; pin one with --from MANIFEST", l.Path, id, key.ID())
}

// IsSigned tells whether the release's checksums come from a signed manifest.
func (r Release) IsSigned() bool { return r.Key != Key{} }
