package conclude

// Holding a reply against its schema. A few hundred bytes can keep the validator busy for years, and it cannot
// be stopped. So that work goes to a process of its own, which the system ends.

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/apx-runtimes/apx/host/internal/executor"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/install"
	"github.com/apx-runtimes/apx/host/internal/schema"
	"github.com/apx-runtimes/apx/internal/wire"
	"github.com/apx-runtimes/apx/sdk"
)

// ValidatorCommand is the first argument that makes apx that process.
const ValidatorCommand = "__validate"

const schemaHint = "`apx session get` shows the reply; make the schema simpler or the prompt clearer, or use another model"

// validation is what a validator reads on stdin.
type validation struct {
	Schema []byte
	Reply  string
}

// seconds is how much processor time it may take.
func (v validation) seconds() uint64 { return 2 + uint64(len(v.Reply)>>20) }

// finding is the JSON in a reply, or else what is wrong with that reply.
type finding struct{ Answer, Misfit string }

func find(wanted schema.Schema, reply string) finding {
	answer, err := wanted.Answer(reply)
	if err != nil {
		return finding{Misfit: wire.Clip(err.Error(), sdk.MaxReply)}
	}
	return finding{Answer: answer}
}

// fillStructured keeps only the JSON of a reply that fits the schema, or returns the failure. A blocked run has neither.
func (c Concluder) fillStructured() *sdk.Failure {
	if c.Record.Blocked != "" {
		return nil
	}
	found, err := c.validate()
	if exit, ok := errors.AsType[executor.Exit](err); ok && exit.Signal != 0 {
		return &sdk.Failure{
			Kind:    sdk.KindInvalidRequest,
			Message: "checking the reply against its schema took too long, and was given up",
			Hint:    "use an enum in place of a long anyOf or oneOf, and give each branch of a recursive one a property with a const; `apx session get` shows the reply",
		}
	}
	if err != nil {
		return &sdk.Failure{Kind: sdk.KindRuntime, Message: "the reply cannot be checked against its schema: " + err.Error()}
	}
	if found.Misfit != "" {
		return &sdk.Failure{Kind: sdk.KindSchema, Message: "the reply does not fit the schema: " + found.Misfit, Hint: schemaHint}
	}
	c.Record.IsStructured = true
	c.Record.SetOutput(found.Answer)
	return nil
}

func (c Concluder) validate() (found finding, err error) {
	text, err := files.Read(c.dir().Schema())
	if err != nil {
		return found, err
	}
	self, err := install.Current()
	if err != nil {
		return found, err
	}
	input, err := json.Marshal(validation{Schema: text, Reply: c.Record.Output})
	if err != nil {
		return found, err
	}
	var output bytes.Buffer
	command := executor.Command{Path: self.Path, Args: []string{ValidatorCommand}, Dir: "/", Stdin: bytes.NewReader(input), Stdout: &output}
	if err := executor.Run(context.Background(), command); err != nil {
		return found, err
	}
	return found, json.Unmarshal(output.Bytes(), &found)
}

// ValidatorMain is the whole life of a validator.
func ValidatorMain(stdin io.Reader, stdout io.Writer) error {
	var v validation
	if err := json.NewDecoder(stdin).Decode(&v); err != nil {
		return fmt.Errorf("%s is for apx's own use: %w", ValidatorCommand, err)
	}
	// Linux kills a process at the limit. Other systems only send a signal, which Go would ignore.
	spent := make(chan os.Signal, 1)
	signal.Notify(spent, syscall.SIGXCPU)
	go func() {
		<-spent
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}()
	// It fails only under a lower limit, which then holds.
	_ = syscall.Setrlimit(syscall.RLIMIT_CPU, &syscall.Rlimit{Cur: v.seconds(), Max: v.seconds()})
	wanted, err := schema.Compile(v.Schema)
	if err != nil {
		return err
	}
	return json.NewEncoder(stdout).Encode(find(wanted, v.Reply))
}
