package request

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/run"
)

// The types of arguments that can be written in more than one way. The command line calls Validate for a flag that is given.
// There an empty value is refused, since an unset shell variable gives one. In JSON it stands for a key that is left out.

// Text is a JSON string, or else the JSON that stands in its place.
type Text string

// UnmarshalJSON takes any value.
func (t *Text) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) || string(data) == "null" {
		return json.Unmarshal(data, (*string)(t))
	}
	*t = Text(data)
	return nil
}

// SchemaText is a JSON Schema, or the path of one.
type SchemaText string

// UnmarshalJSON takes the schema itself too.
func (s *SchemaText) UnmarshalJSON(data []byte) error { return (*Text)(s).UnmarshalJSON(data) }

// Validate keeps a gate from passing with no schema.
func (s SchemaText) Validate() error { return refuseEmpty(string(s), "a file") }

// PoolName names a pool.
type PoolName string

// Validate keeps the run from being in the user's own files instead.
func (n PoolName) Validate() error { return refuseEmpty(string(n), "a pool") }

func refuseEmpty(typed, wanted string) error {
	if strings.TrimSpace(typed) == "" {
		return fmt.Errorf("it is empty; name %s, or leave it out", wanted)
	}
	return nil
}

// Duration is a home.Duration as it was typed.
type Duration string

// DurationOf returns one that is empty for 0.
func DurationOf(length time.Duration) Duration {
	if length <= 0 {
		return ""
	}
	return Duration(length.String())
}

// UnmarshalJSON takes a number too.
func (d *Duration) UnmarshalJSON(data []byte) error { return (*Text)(d).UnmarshalJSON(data) }

// Validate refuses what is no length of time.
func (d Duration) Validate() error { return new(home.Duration).UnmarshalText([]byte(d)) }

// Level is a home.Permission as it was typed.
type Level string

// Validate refuses what is no level.
func (l Level) Validate() error { return new(home.Permission).UnmarshalText([]byte(l)) }

// Ceiling returns the level as one. source names it in messages.
func (l Level) Ceiling(source string) (run.Ceiling, error) {
	var parsed home.Permission
	if err := parse(source, string(l), &parsed); err != nil || l == "" {
		return run.Ceiling{}, err
	}
	return run.Ceiling{Level: parsed.Level, Source: source}, nil
}

// parse leaves the value as it is if nothing was typed.
func parse(key, typed string, value encoding.TextUnmarshaler) error {
	if typed == "" {
		return nil
	}
	if err := value.UnmarshalText([]byte(typed)); err != nil {
		return fault.Usage.Errorf("%s: %w", key, err)
	}
	return nil
}

// Labels are each KEY=VALUE.
type Labels []string

// UnmarshalJSON takes an object too.
func (l *Labels) UnmarshalJSON(data []byte) error {
	var labels map[string]Text
	if json.Unmarshal(data, &labels) != nil {
		return json.Unmarshal(data, (*[]string)(l))
	}
	*l = nil
	for key, value := range labels {
		*l = append(*l, key+"="+string(value))
	}
	return nil
}

// UnmarshalText adds one, as each flag does.
func (l *Labels) UnmarshalText(label []byte) error {
	*l = append(*l, string(label))
	return nil
}
