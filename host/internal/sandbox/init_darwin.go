package sandbox

import (
	"errors"
	"os"
)

// No sandbox starts on macOS: Box.bubblewrap refuses it first.

func refuseTracing() error { return errors.ErrUnsupported }

func socketPair() (ours, theirs *os.File, err error) { return nil, nil, errors.ErrUnsupported }

func mountLayers([]layer) error { return errors.ErrUnsupported }
