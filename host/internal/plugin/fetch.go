package plugin

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/apx-runtimes/apx/host/internal/fault"
	"github.com/apx-runtimes/apx/host/internal/files"
	"github.com/apx-runtimes/apx/sdk"
)

const (
	// maxSource bounds a download, and all that an archive unpacks to.
	maxSource        = 512 << 20
	downloadDeadline = 15 * time.Minute
)

var errTooBig = errors.New("it is over the limit of 512 MiB")

func isURL(source string) bool { return strings.Contains(source, "://") }

// Shown is a source without the password or the query that it may have.
func Shown(source string) string {
	if address, err := url.Parse(source); err == nil && isURL(source) {
		address.User, address.RawQuery = nil, ""
		return address.String()
	}
	return source
}

// staging is a private folder for files that have not been checked yet.
type staging string

const stagingPrefix = ".staging"

func (c *Catalog) stage() (staging, error) {
	if err := c.makeStore(); err != nil {
		return "", err
	}
	c.discardAbandoned()
	dir, err := os.MkdirTemp(c.home.Path("plugins"), stagingPrefix)
	return staging(dir), err
}

// discardAbandoned deletes the folders that killed commands have left. No command uses one for as long as a day.
func (c *Catalog) discardAbandoned() {
	for _, dir := range sdk.FindFiles(c.home.Path("plugins"), stagingPrefix+"*") {
		info, err := os.Stat(dir)
		if err == nil && time.Since(info.ModTime()) > 24*time.Hour {
			staging(dir).discard()
		}
	}
}

func (s staging) discard() { _ = os.RemoveAll(string(s)) }

// add copies r into a folder of its own, under the last part of name and so never outside the staging folder.
func (s staging) add(name string, r io.Reader) (string, error) {
	dir, err := os.MkdirTemp(string(s), "")
	if err != nil {
		return "", err
	}
	staged := filepath.Join(dir, path.Base(name))
	err = files.CreateFrom(staged, io.LimitReader(r, maxSource+1), 0o700)
	if files.Size(staged) > maxSource {
		err = errTooBig
	}
	return staged, err
}

// fetch brings a file or an https URL into the staging folder.
func (c *Catalog) fetch(ctx context.Context, s staging, source string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadDeadline)
	defer cancel()
	content, err := c.open(ctx, source)
	if err != nil {
		return "", err
	}
	defer content.Close()
	staged, err := s.add(Shown(source), content)
	if err != nil {
		return "", fault.Usage.Errorf("%s: %w", Shown(source), err)
	}
	return staged, nil
}

func (c *Catalog) open(ctx context.Context, source string) (io.ReadCloser, error) {
	if !isURL(source) {
		if info, err := os.Stat(source); err != nil || !info.Mode().IsRegular() {
			return nil, fault.Usage.Errorf("%s is not a file or an https URL; check its spelling", source)
		} else if info.Size() > maxSource {
			return nil, fault.Usage.Errorf("%s: %w", source, errTooBig)
		}
		return os.Open(source)
	}
	if c.settings.PluginMirror != "" {
		return nil, fault.Usage.Errorf("plugin_mirror in %s forbids downloads; put the plugin in that mirror", c.home.SettingsPath())
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, source, nil)
	if err != nil || request.URL.Scheme != "https" {
		return nil, fault.Usage.Errorf("%s is not an https URL, and apx downloads from no other kind", Shown(source))
	}
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.URL.Scheme != "https" || len(via) >= 10 {
			return errors.New("it redirects away from https, or too often")
		}
		return nil
	}}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%s cannot be downloaded: %w", Shown(source), failed.Err)
	}
	if response.StatusCode != http.StatusOK {
		err = errors.New("the server answered " + response.Status)
	} else if response.ContentLength > maxSource {
		err = errTooBig
	}
	if err != nil {
		response.Body.Close()
		return nil, fmt.Errorf("%s cannot be downloaded: %w", Shown(source), err)
	}
	return response.Body, nil
}

// unpack returns the plugin binaries in a staged archive, or the file itself if it is no archive.
func (s staging) unpack(file string) (binaries []string, err error) {
	var total uint64
	member := func(name string, regular bool, size uint64, content io.Reader) error {
		total += min(size, maxSource+1) + 512
		if total > maxSource {
			return errors.New("it unpacks to more than the limit of 512 MiB")
		} else if !filepath.IsLocal(name) {
			return fmt.Errorf("its entry %q points outside the archive", name)
		} else if !regular || !strings.HasPrefix(path.Base(name), filePrefix) {
			return nil
		}
		binary, err := s.add(name, content)
		binaries = append(binaries, binary)
		return err
	}
	switch name := strings.ToLower(file); {
	case strings.HasSuffix(name, ".tar.gz") || strings.HasSuffix(name, ".tgz"):
		err = eachInTar(file, member)
	case strings.HasSuffix(name, ".zip"):
		err = eachInZip(file, member)
	default:
		return []string{file}, nil
	}
	if err == nil && len(binaries) == 0 {
		err = errors.New("it holds no file named " + filePrefix + "ID")
	}
	if err != nil {
		return nil, fault.Usage.Errorf("the archive %s cannot be used: %w", filepath.Base(file), err)
	}
	return binaries, nil
}

type visitMember func(name string, regular bool, size uint64, content io.Reader) error

func eachInTar(path string, visit visitMember) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for archive := tar.NewReader(unzipped); err == nil; {
		var header *tar.Header
		header, err = archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err == nil {
			err = visit(header.Name, header.Typeflag == tar.TypeReg, uint64(header.Size), archive)
		}
	}
	return err
}

func eachInZip(path string, visit visitMember) error {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	for _, member := range archive.File {
		content, err := member.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(visit(member.Name, member.Mode().IsRegular(), member.UncompressedSize64, content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}
