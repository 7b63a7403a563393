package scaffold

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/apx-runtimes/apx/host/internal/fault"
)

const sdkModule = "github.com/apx-runtimes/apx"

// sdkNeeds are the modules that the SDK's packages import, out of all that apx requires. A test holds the list against `go list`.
var sdkNeeds = []string{
	"github.com/fatih/color",
	"github.com/golang/protobuf",
	"github.com/hashicorp/go-hclog",
	"github.com/hashicorp/go-plugin",
	"github.com/hashicorp/yamux",
	"github.com/mattn/go-colorable",
	"github.com/mattn/go-isatty",
	"github.com/oklog/run",
	"github.com/tailscale/hujson",
	"golang.org/x/net",
	"golang.org/x/sys",
	"golang.org/x/text",
	"google.golang.org/genproto/googleapis/rpc",
	"google.golang.org/grpc",
	"google.golang.org/protobuf",
}

// moduleFiles returns go.mod and go.sum. They have the SDK's own versions and sums, so the plugin builds with no `go mod tidy`.
func moduleFiles(id, sdkPath string) (map[string]string, error) {
	notSDK := fault.Usage.Errorf("%s is not a checkout of apx; --sdk-path needs the folder with its go.mod", sdkPath)
	text, err := os.ReadFile(filepath.Join(sdkPath, "go.mod"))
	if err != nil || modfile.ModulePath(text) != sdkModule {
		return nil, notSDK
	}
	sdk, err := modfile.ParseLax("go.mod", text, nil)
	if err != nil || sdk.Go == nil {
		return nil, notSDK
	}
	sdkSums, err := os.ReadFile(filepath.Join(sdkPath, "go.sum"))
	if err != nil {
		return nil, notSDK
	}

	var module strings.Builder
	fmt.Fprintf(&module, "module example.com/apx-runtime-%s\n\ngo %s\n\nrequire %s v0.0.0\n\nrequire (\n", id, sdk.Go.Version, sdkModule)
	for _, name := range sdkNeeds {
		i := slices.IndexFunc(sdk.Require, func(r *modfile.Require) bool { return r.Mod.Path == name })
		if i >= 0 {
			fmt.Fprintf(&module, "\t%s %s // indirect\n", name, sdk.Require[i].Mod.Version)
		}
	}
	fmt.Fprintf(&module, ")\n\nreplace %s => %s\n", sdkModule, modfile.AutoQuote(sdkPath))

	return map[string]string{"go.mod": module.String(), "go.sum": pluginSums(string(sdkSums), sdk.Require)}, nil
}

// pluginSums keeps the sums of what the SDK imports. It also keeps those of the go.mod files further down the module graph,
// which `go doc` reads though no build does.
func pluginSums(sdkSums string, required []*modfile.Require) string {
	var sums strings.Builder
	for line := range strings.Lines(sdkSums) {
		name, _, _ := strings.Cut(line, " ")
		isRequired := slices.ContainsFunc(required, func(r *modfile.Require) bool {
			return strings.HasPrefix(line, r.Mod.Path+" "+r.Mod.Version+"/")
		})
		if slices.Contains(sdkNeeds, name) || strings.Contains(line, "/go.mod ") && !isRequired {
			sums.WriteString(line)
		}
	}
	return sums.String()
}
