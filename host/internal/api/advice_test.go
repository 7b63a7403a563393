package api

import (
	"reflect"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/request"
	"github.com/apx-runtimes/apx/host/internal/web"
)

func TestNoFlagOfARunReachesThePageBare(t *testing.T) {
	for _, field := range reflect.VisibleFields(reflect.TypeFor[request.Args]()) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name := field.Tag.Get("name"); name != "" {
			key = name
		}
		if flag := "--" + strings.ReplaceAll(key, "_", "-"); key != "" && web.Reword(flag, web.Subject{}) == flag {
			t.Errorf("web/advice.go has neither a field nor a command for %s", flag)
		}
	}
}
