package pin

import (
	"maps"
	"slices"
	"strings"

	"github.com/apx-runtimes/apx/host/internal/fault"
)

// FromManifest reads a plugin's release from a list of checksums in the format of sha256sum. There, a binary is
// apx-runtime-ID_VERSION_OS_ARCH, and its archive has that name with .tar.gz or .zip. locate turns a name into a source.
// wanted may be empty if the list has only one version.
func FromManifest(name, text, id, wanted string, locate func(file string) string) (Release, error) {
	listed := map[string]Sum{}
	number := 0
	for line := range strings.Lines(text) {
		number++
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		var sum Sum
		if len(fields) < 2 || sum.UnmarshalText([]byte(fields[0])) != nil {
			return Release{}, fault.Usage.Errorf("%s:%d: a line must be a SHA-256 and a file's name, as sha256sum prints them", name, number)
		}
		listed[strings.TrimPrefix(strings.TrimPrefix(fields[1], "*"), "./")] = sum
	}
	releases := map[string]Release{}
	for file, sum := range listed {
		rest, ours := strings.CutPrefix(file, "apx-runtime-"+id+"_")
		version, platform, _ := strings.Cut(strings.TrimPrefix(rest, "v"), "_")
		if !ours || !IsVersion(version) || !IsPlatform(platform) {
			continue
		}
		if _, seen := releases[version]; !seen {
			releases[version] = Release{Version: version, SHA256: map[string]Sum{}, Source: map[string]string{}}
		}
		source := file
		for _, extension := range []string{".zip", ".tar.gz"} {
			if _, archived := listed[file+extension]; archived {
				source = file + extension
			}
		}
		releases[version].SHA256[platform], releases[version].Source[platform] = sum, locate(source)
	}
	versions := slices.Sorted(maps.Keys(releases))
	if len(versions) == 0 {
		return Release{}, fault.Usage.Errorf("%s has no checksum of a bare binary, named like apx-runtime-%s_1.0.0_%s; a pin needs those, not only the archives'", name, id, Here)
	}
	if wanted == "" && len(versions) == 1 {
		wanted = versions[0]
	}
	if release, found := releases[wanted]; found {
		return release, nil
	}
	return Release{}, fault.Usage.Errorf("%s has these versions of %s: %s; name one that it has, as %[2]s@VERSION", name, id, fault.Choices(versions))
}
