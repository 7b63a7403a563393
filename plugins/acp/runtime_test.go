package acp

import (
	"testing"

	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestConformance(t *testing.T) { sdktest.Run(t, "./cmd/apx-runtime-acp") }
