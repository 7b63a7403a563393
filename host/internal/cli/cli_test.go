package cli

import (
	"reflect"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

// Kong would find a missing Provide method only when the command is run.
func TestEveryParameterOfACommandIsProvided(t *testing.T) {
	for _, command := range newParser(&globalFlags{}, commands()).Model.Leaves(false) {
		checkProviders(t, command)
	}
}

func checkProviders(t *testing.T, command *kong.Node) {
	grammar := command.Target.Addr().Type()
	provided := map[reflect.Type]bool{grammar: true, reflect.TypeFor[*app](): true}
	for method := range grammar.Methods() {
		if strings.HasPrefix(method.Name, "Provide") {
			provided[method.Type.Out(0)] = true
		}
	}
	run, _ := grammar.MethodByName("Run")
	for parameter := range run.Type.Ins() {
		if !provided[parameter] {
			t.Errorf("%s takes a %s, and has no Provide method for one", command.FullPath(), parameter)
		}
	}
}
