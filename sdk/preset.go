package sdk

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/apx-runtimes/apx/internal/wire"
)

// Presetter is a Runtime whose plugin offers more runtimes by name, as one for a protocol that many CLIs speak can.
type Presetter interface {
	// Presets is static. Each is a whole Runtime with an id of its own, and no aliases or presets. A plugin of that id comes first, unless only this one is pinned.
	Presets() []Runtime
}

// runtimeFor returns the runtime that a call is for.
func (s *server) runtimeFor(c *wire.Context) (Runtime, error) {
	if c.GetPreset() == "" {
		return s.runtime, nil
	}
	for _, preset := range presetsOf(s.runtime) {
		if preset.Describe().ID == c.GetPreset() {
			return preset, nil
		}
	}
	return nil, status.Errorf(codes.NotFound, "no preset %q", c.GetPreset())
}

// runtimeAs is runtimeFor, for an optional call.
func runtimeAs[T any](s *server, c *wire.Context) (T, error) {
	runtime, err := s.runtimeFor(c)
	able, isAble := runtime.(T)
	if err == nil && !isAble {
		err = status.Error(codes.Unimplemented, "this runtime lacks that capability")
	}
	return able, err
}

func presetsOf(r Runtime) []Runtime {
	if presetter, has := r.(Presetter); has {
		return presetter.Presets()
	}
	return nil
}
