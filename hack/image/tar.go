package main

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"time"
)

// Every file is root's and has this date, so that the same binaries give the same digest on any machine.
var epoch = time.Unix(0, 0).UTC()

func addDirectory(w *tar.Writer, path string) error {
	return w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path + "/", Mode: 0o755, ModTime: epoch})
}

func addFile(w *tar.Writer, path string, mode int64, content []byte) error {
	if err := w.WriteHeader(&tar.Header{Name: path, Mode: mode, Size: int64(len(content)), ModTime: epoch}); err != nil {
		return err
	}
	_, err := w.Write(content)
	return err
}

// oneFile opens a tar stream with a file and the directories above it, whose modes would otherwise be the runtime's choice.
func oneFile(path string, mode int64, content []byte) func() (io.ReadCloser, error) {
	return func() (io.ReadCloser, error) {
		var stream bytes.Buffer
		w := tar.NewWriter(&stream)
		for i, letter := range path {
			if letter != '/' {
				continue
			}
			if err := addDirectory(w, path[:i]); err != nil {
				return nil, err
			}
		}
		if err := addFile(w, path, mode, content); err != nil {
			return nil, err
		}
		return io.NopCloser(&stream), w.Close()
	}
}

func pack(archive string, files fs.FS) error {
	var stream bytes.Buffer
	w := tar.NewWriter(&stream)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if entry.IsDir() {
			return addDirectory(w, path)
		}
		content, err := fs.ReadFile(files, path)
		if err != nil {
			return err
		}
		return addFile(w, path, 0o644, content)
	})
	if err != nil {
		return err
	}
	if err := w.Close(); err != nil {
		return err
	}
	return os.WriteFile(archive, stream.Bytes(), 0o644)
}
