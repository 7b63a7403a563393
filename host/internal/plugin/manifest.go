package plugin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/host/internal/pin"
	"github.com/apx-runtimes/apx/internal/paths"
)

// Manifest is a release's checksums.txt.
type Manifest struct {
	// Source is a file or an https URL.
	Source string
	// KeyFile has the public key that must have signed it. Without one, the lock's own key for the plugin counts, if there is one.
	KeyFile string
}

// ManifestRelease describes every platform of a release for a lock. version may be empty if the manifest has only one.
func (c *Catalog) ManifestRelease(ctx context.Context, scope pin.Scope, id, version string, m Manifest) (release pin.Release, warnings []string, err error) {
	lock := c.locks[scope]
	var given pin.Key
	if m.KeyFile != "" {
		if given, err = pin.ReadKey(m.KeyFile); err != nil {
			return pin.Release{}, nil, err
		}
	}
	key, err := lock.KeyFor(id, given)
	if err != nil {
		return pin.Release{}, nil, err
	}
	text, err := c.readManifest(ctx, m.Source, key)
	if err != nil {
		return pin.Release{}, nil, err
	}
	locate, err := locatorBeside(m.Source)
	if err != nil {
		return pin.Release{}, nil, err
	}
	release, err = pin.FromManifest(Shown(m.Source), text, id, version, locate)
	if err != nil {
		return pin.Release{}, nil, err
	}
	release.Key = key
	if scope == pin.Project && !isURL(m.Source) {
		warnings = c.makePortable(ctx, lock, id, release)
	}
	return release, warnings, nil
}

// readManifest checks the signature unless the key is the zero one.
func (c *Catalog) readManifest(ctx context.Context, source string, key pin.Key) (string, error) {
	content, err := c.readSmall(ctx, source)
	if err != nil {
		return "", err
	}
	if key != (pin.Key{}) {
		if err := c.checkSignature(ctx, source, content, key); err != nil {
			return "", err
		}
	}
	return files.ReadText(bytes.NewReader(content), Shown(source))
}

func (c *Catalog) checkSignature(ctx context.Context, source string, content []byte, key pin.Key) error {
	beside := source + key.SignatureExtension()
	if address, err := url.Parse(source); err == nil && isURL(source) { // which may end in a query
		address.Path += key.SignatureExtension()
		if address.RawPath != "" {
			address.RawPath += key.SignatureExtension()
		}
		beside = address.String()
	}
	raw, err := c.readSmall(ctx, beside)
	if err != nil {
		return fmt.Errorf("nothing was pinned, because %s needs a signature by the key %s beside it: %w", Shown(source), key.ID(), err)
	}
	signature, err := files.ReadText(bytes.NewReader(raw), Shown(beside))
	if err != nil {
		return err
	}
	return key.Verify(Shown(source), content, signature)
}

// readSmall returns the bytes as they are, which is what a signature covers.
func (c *Catalog) readSmall(ctx context.Context, source string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadDeadline)
	defer cancel()
	reader, err := c.open(ctx, source)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	content, err := io.ReadAll(io.LimitReader(reader, files.MaxText+1))
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", Shown(source), err)
	}
	if len(content) > files.MaxText {
		return nil, fault.Usage.Errorf("%s is over the limit of 8 MiB; name the release's checksums.txt", Shown(source))
	}
	return content, nil
}

// locatorBeside returns a function that gives the URL or the absolute path of a file next to a manifest.
func locatorBeside(manifest string) (func(file string) string, error) {
	if isURL(manifest) {
		base, err := url.Parse(Shown(manifest))
		if err != nil {
			return nil, err
		}
		return func(file string) string { return base.ResolveReference(&url.URL{Path: file}).String() }, nil
	}
	// Dir, Abs and Join would resolve .. before the links, and so find another folder than the one that the manifest was read from.
	folder, _ := filepath.Split(manifest)
	if !filepath.IsAbs(folder) {
		current, err := os.Getwd()
		if err != nil {
			return nil, err
		}
		folder = current + "/" + folder
	}
	folder, err := filepath.EvalSymlinks(folder) // as a project's root is
	if err != nil {
		return nil, err
	}
	return func(file string) string { return filepath.Join(folder, file) }, nil
}

// makePortable takes this machine's paths out of a release's sources, since a project's lock gets committed.
// A path in the project becomes relative. Any other is dropped, and its binary goes into the store while it can still be found.
func (c *Catalog) makePortable(ctx context.Context, lock pin.Lock, id string, release pin.Release) (warnings []string) {
	root := filepath.Dir(filepath.Dir(lock.Path))
	for _, platform := range slices.Sorted(maps.Keys(release.Source)) {
		source := release.Source[platform]
		if relative, inside := paths.Relative(root, source); inside {
			release.Source[platform] = filepath.Join("..", relative)
			continue
		}
		delete(release.Source, platform)
		if _, err := os.Stat(source); err != nil { // few people download every platform
			continue
		}
		need := Need{Change: Change{ID: id, Version: release.Version, Platform: platform, SHA256: release.SHA256[platform].Hex}, Source: source}
		if _, err := c.shelve(ctx, need, "", c.store()); err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	if len(release.Source) == 0 {
		warnings = append(warnings, "the release is outside the project, so the lock does not say where to get it, and other machines need `apx plugin install` "+
			"or a mirror; for `apx plugin sync` to work there, pin from the release's https URL")
	}
	return warnings
}
