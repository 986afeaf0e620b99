package docker

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tally/test/internal/rig"
)

// importBuilder makes an image that stands in for golang:1.26 without a
// registry: a shell, the local toolchain and the modules that cmd/tally needs,
// each at its path on this machine.
func importBuilder(t *testing.T, image, label string) {
	goRoot, modCache, buildCache := goTool(t, "env", "GOROOT"), goTool(t, "env", "GOMODCACHE"), goTool(t, "env", "GOCACHE")
	programs := programFiles(t, "/bin/sh", "/bin/mkdir", filepath.Join(goRoot, "bin", "go"))
	files := slices.Concat(programs, toolchainFiles(t, goRoot), moduleFiles(t, modCache), compiledFiles(t, buildCache))
	slices.Sort(files)

	cmd := exec.Command("docker", "import",
		"--change", "ENV PATH=/bin:"+filepath.Join(goRoot, "bin"),
		"--change", "ENV GOROOT="+goRoot+" GOMODCACHE="+modCache+" GOCACHE="+buildCache+" GOPROXY=off GOTOOLCHAIN=local",
		"--change", "LABEL "+label,
		"-", image)
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr = &log, &log
	stdin, err := cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	writeErr := writeArchive(stdin, slices.Compact(files))
	stdin.Close()
	if err := cmd.Wait(); err != nil || writeErr != nil {
		t.Fatalf("docker import: %v, %v\n%s", err, writeErr, &log)
	}
}

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	return output(t, rig.Command{Args: append([]string{"go"}, args...), Dir: rig.Root(t), Env: []string{"CGO_ENABLED=0"}})
}

var absolutePath = regexp.MustCompile(`\s(/\S+)`)

// programFiles returns programs and the libraries that they load.
func programFiles(t *testing.T, programs ...string) (files []string) {
	for _, program := range programs {
		files = append(files, program)
		libraries := rig.Run(t, rig.Command{Args: []string{"ldd", program}}).Stdout // none for a static one
		for _, match := range absolutePath.FindAllStringSubmatch(libraries, -1) {
			files = append(files, match[1])
		}
	}
	return files
}

func toolchainFiles(t *testing.T, goRoot string) []string {
	tools := goTool(t, "env", "GOTOOLDIR")
	files := []string{filepath.Join(goRoot, "VERSION"), filepath.Join(goRoot, "go.env"), filepath.Join(tools, "asm"), filepath.Join(tools, "compile"), filepath.Join(tools, "link")}
	for _, dir := range []string{"src", "pkg/include", "lib/fips140"} {
		files = append(files, sourceFiles(t, filepath.Join(goRoot, dir), filepath.Join(goRoot, "src", "cmd"))...)
	}
	return files
}

func moduleFiles(t *testing.T, modCache string) (files []string) {
	const format = "{{with .Module}}{{if not .Main}}{{.Dir}}\n{{.GoMod}}{{end}}{{end}}"
	paths := strings.FieldsFunc(goTool(t, "list", "-deps", "-f", format, "./cmd/tally"), func(r rune) bool { return r == '\n' })
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		files = append(files, sourceFiles(t, path, "")...)
		if stem, isGoMod := strings.CutSuffix(path, ".mod"); isGoMod && strings.HasPrefix(path, modCache) {
			files = append(files, stem+".ziphash")
		}
	}
	return files
}

// compiledFiles lists what the build cache holds for Tally's dependencies. Without it the image takes minutes to build.
func compiledFiles(t *testing.T, buildCache string) (files []string) {
	const format = "{{if and .Export (not (and .Module .Module.Main))}}{{.BuildID}} {{.Export}}{{end}}"
	for line := range strings.Lines(goTool(t, "list", "-deps", "-export", "-trimpath", "-f", format, "./cmd/tally")) {
		buildID, compiled, _ := strings.Cut(strings.TrimSpace(line), " ")
		// A build ID starts with the first bytes of the key under which the cache finds the package.
		encoded, _, _ := strings.Cut(buildID, "/")
		key, err := base64.RawURLEncoding.DecodeString(encoded)
		must(t, err)
		entries, err := filepath.Glob(fmt.Sprintf("%s/%x/%x*-a", buildCache, key[:1], key))
		must(t, err)
		files = append(append(files, entries...), compiled)
	}
	return files
}

// sourceFiles lists the files under root, without tests and one directory.
func sourceFiles(t *testing.T, root, without string) (files []string) {
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (path == without || entry.Name() == "testdata"):
			return filepath.SkipDir
		case !entry.IsDir() && !strings.HasSuffix(path, "_test.go"):
			files = append(files, path)
		}
		return nil
	}))
	return files
}

func writeArchive(w io.Writer, files []string) error {
	archive := tar.NewWriter(w)
	for _, header := range []*tar.Header{{Name: "tmp/", Mode: 0o1777}, {Name: "etc/ssl/certs/ca-certificates.crt", Mode: 0o644}} {
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
	}
	for _, path := range files {
		content, err := os.ReadFile(path)
		if err == nil {
			err = archive.WriteHeader(&tar.Header{Name: path[1:], Mode: 0o755, Size: int64(len(content))})
		}
		if err == nil {
			_, err = archive.Write(content)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}
