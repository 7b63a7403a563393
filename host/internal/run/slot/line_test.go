package slot

import (
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/poll"
)

func TestALongLineKeepsItsOrder(t *testing.T) {
	const length = 300
	l, path := line(t.TempDir()), filepath.Join(t.TempDir(), "queue")
	first, err := files.TryLock(path)
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan int, length)
	var waiting sync.WaitGroup
	for number := 1; number <= length; number++ {
		waiting.Go(func() {
			lock, err := l.lock(t.Context(), path)
			if err != nil {
				t.Error(err)
			}
			served <- number
			lock.Close()
		})
		_ = poll.Until(t.Context(), func() (bool, error) { return files.IsThere(l.file(number)) || t.Failed(), nil })
	}
	first.Close()
	waiting.Wait()
	for want := 1; want <= length; want++ {
		if got := <-served; got != want {
			t.Fatalf("number %d was served in place %d", got, want)
		}
	}
	if left, _ := files.Names(string(l)); !slices.Equal(left, []string{"door"}) {
		t.Errorf("the line has left %v", left)
	}
}
