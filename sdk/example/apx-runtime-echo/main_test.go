package main

import (
	"testing"

	"github.com/apx-runtimes/apx/sdk/sdktest"
)

func TestContract(t *testing.T) { sdktest.Run(t, ".") }
