// Command image writes the container image as an OCI archive, and prints its digest. It uses the library behind ko
// and crane, since those two need a registry to assemble an image in, or to pull a base image from.
//
//	image ARCHIVE VERSION ARCH=BINARY...
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const binaryPath = "usr/local/bin/secret-courier"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "Could not write the image:", err)
		os.Exit(1)
	}
}

func run(arguments []string) error {
	if len(arguments) < 3 {
		return errors.New("give the arguments ARCHIVE VERSION ARCH=BINARY, and repeat the last for each platform")
	}
	archive, version := arguments[0], arguments[1]
	certificates, err := layer("etc/ssl/certs/ca-certificates.crt", 0o644, roots())
	if err != nil {
		return err
	}
	var index v1.ImageIndex = empty.Index
	for _, argument := range arguments[2:] {
		arch, binary, _ := strings.Cut(argument, "=")
		platform := v1.Platform{OS: "linux", Architecture: arch}
		img, err := image(platform, version, certificates, binary)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	if err := write(archive, version, index); err != nil {
		return err
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	_, err = fmt.Println(digest)
	return err
}

// image must stay like the Dockerfile's last stage. make e2e-dockerfile compares the two.
func image(platform v1.Platform, version string, certificates v1.Layer, binary string) (v1.Image, error) {
	content, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	program, err := layer(binaryPath, 0o755, content)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: v1.Time{Time: epoch}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			// The user is numeric, so that the kubelet can verify runAsNonRoot.
			User:       "65532:65532",
			Env:        []string{"PATH=/usr/local/bin:/usr/bin:/bin"},
			Entrypoint: []string{"/" + binaryPath},
			Cmd:        []string{"run"},
			Labels:     map[string]string{"org.opencontainers.image.title": "secret-courier", "org.opencontainers.image.version": version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, certificates, program)
}

func layer(path string, mode int64, content []byte) (v1.Layer, error) {
	return tarball.LayerFromOpener(oneFile(path, mode, content),
		tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

func write(archive, version string, index v1.ImageIndex) error {
	directory, err := os.MkdirTemp("", "image")
	if err != nil {
		return err
	}
	defer os.RemoveAll(directory) //nolint:errcheck // A leftover temporary directory does not spoil the archive.
	path, err := layout.Write(directory, empty.Index)
	if err != nil {
		return err
	}
	// The archive has one entry, the index of all platforms, so that tools push it as it is and its digest stays.
	if err := path.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"org.opencontainers.image.ref.name": version,
	})); err != nil {
		return err
	}
	return pack(archive, os.DirFS(directory))
}
