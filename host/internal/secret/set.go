// Package secret knows what counts as a secret, and blanks it in text. It keeps only fingerprints, so a set can be stored.
package secret

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/files"
)

// startSize is how many bytes of a secret say where to look for it, and so the length of the shortest.
const startSize = 8

// Set is some secrets. The zero value is empty. Once nothing is added any more, any number of callers may use it at once.
type Set struct {
	// byStart has the longest first, for a secret that begins with another.
	byStart map[uint16][]fingerprint
	// hasStart spares most positions of a text the look in byStart.
	hasStart [1 << 16 / 64]uint64
}

// fingerprint recognises a secret. The keys are those of a stored file.
type fingerprint struct {
	Name   string `json:"name"`
	Length int    `json:"length"`
	Start  uint16 `json:"start"`
	Salt   string `json:"salt"`
	Sum    []byte `json:"sum"`
}

func startOf(text string) uint16 {
	return uint16(binary.LittleEndian.Uint64([]byte(text[:startSize])) * 0x9E3779B97F4A7C15 >> 48)
}

func sumOf(salt, value string) []byte {
	sum := sha256.Sum256([]byte(salt + value))
	return sum[:12]
}

func (f fingerprint) begins(text string) bool {
	return f.Length <= len(text) && bytes.Equal(sumOf(f.Salt, text[:f.Length]), f.Sum)
}

// Add adds secrets by name, each also as JSON quotes it. Of one with several lines, which a diff or an indent breaks up, it adds the long lines too.
func (s *Set) Add(secrets map[string]string) *Set {
	const longLine = 24
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		value := secrets[name]
		quoted, _ := json.Marshal(value) // A string always can be.
		s.addValue(name, value)
		s.addValue(name, string(quoted[1:len(quoted)-1]))
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= longLine {
				s.addValue(name, line)
			}
		}
	}
	return s
}

func (s *Set) addValue(name, value string) {
	if len(value) < startSize {
		return
	}
	isSame := func(f fingerprint) bool { return f.Length == len(value) && f.begins(value) }
	if !slices.ContainsFunc(s.byStart[startOf(value)], isSame) {
		salt := rand.Text()
		s.insert(fingerprint{Name: name, Length: len(value), Start: startOf(value), Salt: salt, Sum: sumOf(salt, value)})
	}
}

func (s *Set) insert(f fingerprint) {
	known := s.byStart[f.Start]
	if f.Length < startSize || slices.ContainsFunc(known, func(other fingerprint) bool { return other.Salt == f.Salt }) {
		return
	}
	if s.byStart == nil {
		s.byStart = map[uint16][]fingerprint{}
	}
	known = append(known, f)
	slices.SortStableFunc(known, func(a, b fingerprint) int { return b.Length - a.Length })
	s.byStart[f.Start] = known
	s.hasStart[f.Start/64] |= 1 << (f.Start % 64)
}

// Redact blanks each secret in a text.
func (s *Set) Redact(text string) string {
	if len(s.byStart) == 0 {
		return text
	}
	var blanked strings.Builder
	done := 0
	for at := 0; at+startSize <= len(text); at++ {
		start := startOf(text[at:])
		if s.hasStart[start/64]&(1<<(start%64)) == 0 {
			continue
		}
		for _, f := range s.byStart[start] {
			// One that overlaps the last is blanked too, or its end would show.
			if at+f.Length > done && f.begins(text[at:]) {
				blanked.WriteString(text[done:max(at, done)] + blankMark + f.Name + "]")
				done = at + f.Length
			}
		}
	}
	if done == 0 {
		return text
	}
	return blanked.String() + text[done:]
}

// Save stores the fingerprints, if there are any.
func (s *Set) Save(path string) error {
	if len(s.byStart) == 0 {
		return nil
	}
	return files.SwapJSON(path, slices.Concat(slices.Collect(maps.Values(s.byStart))...))
}

// Load adds those of a stored set, if there is one that can be read.
func (s *Set) Load(path string) *Set {
	var stored []fingerprint
	if files.ReadJSON(path, &stored) == nil {
		for _, f := range stored {
			s.insert(f)
		}
	}
	return s
}

const blankMark = "[redacted "

// IsBlankedIn tells whether Redact has taken a secret out of a text.
func IsBlankedIn(text string) bool { return strings.Contains(text, blankMark) }
