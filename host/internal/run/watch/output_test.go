package watch

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/session"
)

// Whatever the CLI writes, and whenever a plugin fails, the next plugin gets the same chunks in the same order.
func TestAReplayIsTheSameInput(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		dir := session.RunDir(t.TempDir())
		streams := []*os.File{create(t, dir.Stdout()), create(t, dir.Stderr())}
		out, err := openOutput(dir)
		if err != nil {
			t.Fatal(err)
		}
		var sent, replayed []string
		for step := range 40 {
			text := strings.Repeat(fmt.Sprintln(step), 1+random.IntN(3)*random.IntN(chunkSize/2))
			if _, err := streams[random.IntN(2)].WriteString(text); err != nil {
				t.Fatal(err)
			}
			_, _ = out.advance(func(stderr bool, data []byte) error {
				sent = append(sent, fmt.Sprint(stderr, string(data)))
				if random.IntN(5) == 0 {
					return errors.New("the plugin crashed")
				}
				return nil
			})
		}
		err = out.replay(func(stderr bool, data []byte) error {
			replayed = append(replayed, fmt.Sprint(stderr, string(data)))
			return nil
		})
		if err != nil || len(sent) < 40 || !slices.Equal(sent, replayed) {
			t.Errorf("seed %d: %d chunks were sent and %d others replayed: %v", seed, len(sent), len(replayed), err)
		}
		out.close()
	}
}

func create(t *testing.T, path string) *os.File {
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	return file
}
