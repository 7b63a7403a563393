package kilo

// Kilo drops an image unless it knows that the model takes images, which it does not know of any model that the user has added.
// So it is told that the model does, and it is for the provider to refuse one.

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/plugins/acp/internal/client"
	"github.com/apx-runtimes/apx/sdk"
	"github.com/apx-runtimes/apx/sdk/needs"
	"github.com/apx-runtimes/apx/sdk/settings"
)

// imageModels returns those that the run may turn out to use, but for any that the user has declared to take no images.
func imageModels(c sdk.Context, r sdk.Request) ([]string, error) {
	layers, err := readLayers(c)
	if err != nil {
		return nil, err
	}
	models := []string{r.Options.Model}
	if r.Options.Model == "" {
		models = usualModels(c, layers)
	}
	return slices.DeleteFunc(models, func(model string) bool { return takesNoImages(layers, model) }), nil
}

// usualModels are those of the user's settings, and the one that was last chosen in Kilo itself.
func usualModels(c sdk.Context, layers []client.Object) []string {
	var models []string
	for _, layer := range layers {
		models = append(models, needs.Strings(layer, "model")...)
	}
	var state struct {
		Recent []struct{ ProviderID, ModelID string }
	}
	_ = settings.ReadJSON(filepath.Join(ownFolder(c, "XDG_STATE_HOME", ".local/state"), "model.json"), &state) // Kilo skips a damaged one too.
	if len(state.Recent) > 0 {
		models = append(models, state.Recent[0].ProviderID+"/"+state.Recent[0].ModelID)
	}
	return models
}

func takesNoImages(layers []client.Object, model string) bool {
	provider, name, _ := strings.Cut(model, "/")
	for _, layer := range slices.Backward(layers) {
		for _, key := range []string{"provider", provider, "models", name, "modalities"} {
			layer, _ = layer[key].(client.Object)
		}
		if inputs, isDeclared := layer["input"].([]any); isDeclared {
			return !slices.Contains(inputs, any("image"))
		}
	}
	return false
}

func declareImages(inline rawConfig, models []string) {
	for _, model := range models {
		if provider, name, found := strings.Cut(model, "/"); found {
			putEntry(inline, `{"input":["text","image"],"output":["text"]}`, "provider", provider, "models", name, "modalities")
		}
	}
}
