package link

// Whatever is too long for a state. A blob is stored in parts, so that moving one takes little memory, and goes on after a break.

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/pool"
)

const (
	// inlineSize is the most that goes in a blob's own key. A message may have 1 MiB.
	inlineSize = 256 << 10
	partSize   = 2 << 20
	// partTime lets a line of 300 kbit/s move one part.
	partTime = time.Minute
)

// ErrTooLarge is for a blob that is over its limit.
var ErrTooLarge = errors.New("it is over the limit")

// TaskBlob names a pool.Task.
func TaskBlob(id string) string { return "task." + id }

// ResultBlob names the pool.Result of a take.
func ResultBlob(take string) string { return "result." + take }

// ProgressBlob names a pool.Progress of a take. They count from 0.
func ProgressBlob(take string, number int) string { return fmt.Sprintf("progress.%s.%d", take, number) }

// CopiesBlob names the files of --copy.
func CopiesBlob(checksum string) string { return "copies." + checksum }

// PackBlob names the objects of a tree that the tree known lacks. That is empty for a whole snapshot.
func PackBlob(known, tree string) string { return "pack." + known + "-" + tree }

// manifest is a blob's key, which is written last.
type manifest struct {
	Inline []byte `json:"inline,omitempty"`
	// Parts has the checksum of each. Two machines may pack one tree into different bytes, at the same time.
	Parts []string `json:"parts,omitempty"`
}

func partName(blob, checksum string) string { return blob + "." + checksum }

func checksumOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// isFresh tells whether what was stored then outlasts any task that is sent now.
func isFresh(stored time.Time) bool { return time.Since(stored) < pool.Retention }

// Has tells whether a blob need not be sent again.
func (l *Link) Has(ctx context.Context, name string) (bool, error) {
	entry, err := l.blobs.read(ctx, name, new(manifest))
	if errors.Is(err, ErrMissing) {
		return false, nil
	}
	return err == nil && isFresh(entry.Created()), err
}

// Put stores a blob, whole or not at all.
func (l *Link) Put(ctx context.Context, name string, content io.Reader) error {
	var m manifest
	var part bytes.Buffer
	for {
		part.Reset()
		if _, err := part.ReadFrom(io.LimitReader(content, partSize)); err != nil {
			return err
		}
		if len(m.Parts) == 0 && part.Len() <= inlineSize {
			m.Inline = part.Bytes()
			break
		}
		if part.Len() == 0 {
			break
		}
		checksum := checksumOf(part.Bytes())
		if err := l.putPart(ctx, partName(name, checksum), part.Bytes()); err != nil {
			return trouble(err)
		}
		m.Parts = append(m.Parts, checksum)
	}
	ctx, cancel := context.WithTimeout(ctx, timeFor(len(m.Inline)))
	defer cancel()
	return l.blobs.write(ctx, name, m)
}

// timeFor is how long so many bytes may take.
func timeFor(size int) time.Duration { return callTime + partTime*time.Duration(size)/partSize }

func (l *Link) putPart(ctx context.Context, name string, data []byte) error {
	// One that an earlier try has stored. A day is what dataRetention has to spare.
	if info, err := l.parts.GetInfo(ctx, name); err == nil && time.Since(info.ModTime) < 12*time.Hour && l.isWhole(ctx, info) {
		return nil
	}
	return l.carry(ctx, timeFor(len(data)), func(ctx context.Context, parts jetstream.ObjectStore) error {
		_, err := parts.PutBytes(ctx, name, data)
		return err
	})
}

// isWhole is needed because the library writes an object's description without waiting for its pieces.
func (l *Link) isWhole(ctx context.Context, object *jetstream.ObjectInfo) bool {
	stream, err := l.js.Stream(ctx, "OBJ_"+partsBucket)
	if err != nil {
		return false
	}
	subject := fmt.Sprintf("$O.%s.C.%s", partsBucket, object.NUID)
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(subject))
	return err == nil && info.State.Subjects[subject] == uint64(object.Chunks)
}

// whileConnected ends a long transfer as soon as the connection that it began on is lost, since its answers are lost with that.
func (l *Link) whileConnected(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	reconnects := l.conn.Stats().Reconnects
	go func() {
		defer cancel()
		for ctx.Err() == nil && l.conn.IsConnected() && l.conn.Stats().Reconnects == reconnects {
			time.Sleep(100 * time.Millisecond)
		}
	}()
	return ctx, cancel
}

// Get writes a blob. It gives ErrMissing for one that is not there, and ErrTooLarge past limit bytes.
func (l *Link) Get(ctx context.Context, name string, limit int64, to io.Writer) error {
	var m manifest
	reading, cancel := l.whileConnected(ctx, timeFor(inlineSize))
	defer cancel()
	if _, err := l.blobs.read(reading, name, &m); err != nil {
		return err
	}
	if int64(len(m.Parts)-1)*partSize >= limit {
		return ErrTooLarge
	}
	if _, err := to.Write(m.Inline); err != nil {
		return err
	}
	var part bytes.Buffer
	for _, checksum := range m.Parts {
		if err := l.getPart(ctx, name, checksum, &part); err != nil {
			return err
		}
		if _, err := to.Write(part.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

// getPart asks more than once before it takes a part for lost: another machine may be replacing it, or a server be behind.
func (l *Link) getPart(ctx context.Context, blob, checksum string, part *bytes.Buffer) error {
	const tries = 4
	for try := 1; ; try++ {
		part.Reset()
		err := l.readPart(ctx, partName(blob, checksum), part)
		if err == nil && checksumOf(part.Bytes()) == checksum {
			return nil
		}
		isLost := err == nil || errors.Is(err, jetstream.ErrObjectNotFound) || errors.Is(err, jetstream.ErrDigestMismatch)
		if !isLost {
			return trouble(err)
		}
		if try == tries {
			return ErrMissing
		}
		time.Sleep(time.Duration(try) * time.Second)
	}
}

func (l *Link) readPart(ctx context.Context, name string, part *bytes.Buffer) error {
	return l.carry(ctx, partTime, func(ctx context.Context, parts jetstream.ObjectStore) error {
		object, err := parts.Get(ctx, name)
		if err != nil {
			return err
		}
		defer object.Close()
		_, err = part.ReadFrom(io.LimitReader(object, partSize+1))
		return err
	})
}

// Delete does nothing if there is no such blob.
func (l *Link) Delete(ctx context.Context, name string) error {
	var m manifest
	_, err := l.blobs.read(ctx, name, &m)
	if errors.Is(err, ErrMissing) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, checksum := range m.Parts {
		if err := l.parts.Delete(ctx, partName(name, checksum)); err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) {
			return trouble(err)
		}
	}
	return l.blobs.remove(ctx, name)
}

// PutJSON stores a task, a result or the like.
func (l *Link) PutJSON(ctx context.Context, name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if len(data) > pool.MaxMessage {
		return fmt.Errorf("%w of %d MiB", ErrTooLarge, pool.MaxMessage>>20)
	}
	return l.Put(ctx, name, bytes.NewReader(data))
}

// GetJSON undoes PutJSON.
func (l *Link) GetJSON(ctx context.Context, name string, value any) error {
	var data bytes.Buffer
	if err := l.Get(ctx, name, pool.MaxMessage, &data); err != nil {
		return err
	}
	if err := json.Unmarshal(data.Bytes(), value); err != nil {
		return fmt.Errorf("%w in a form that can be read: %w", ErrMissing, err)
	}
	return nil
}

// Spool returns a nameless file with what fill writes, open at its start. It gives ErrTooLarge as soon as that passes pool.MaxFiles.
func (l *Link) Spool(fill func(io.Writer) error) (*os.File, error) {
	if err := os.MkdirAll(l.Pool.Path(), files.PrivateDir); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(l.Pool.Path(), ".spool") // and not in /tmp, which may be memory
	if err != nil {
		return nil, err
	}
	_ = os.Remove(file.Name()) // else it only takes room
	limited := &limitedWriter{to: file, room: pool.MaxFiles}
	err = fill(limited)
	if limited.failure != nil { // which a program that fills it reports as a broken pipe
		err = limited.failure
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

type limitedWriter struct {
	to      io.Writer
	room    int64
	failure error
}

func (w *limitedWriter) Write(data []byte) (n int, err error) {
	w.room -= int64(len(data))
	if w.room < 0 {
		w.failure = fmt.Errorf("%w of %d GiB", ErrTooLarge, pool.MaxFiles>>30)
		return 0, w.failure
	}
	n, w.failure = w.to.Write(data)
	return n, w.failure
}
