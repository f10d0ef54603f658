package docs_test

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/testutil"
)

func TestMain(m *testing.M) { testutil.Main(m) }

var (
	repository = os.DirFS("..")
	goBlock    = regexp.MustCompile("(?ms)^```go\n(.*?)^```")
	localLink  = regexp.MustCompile(`\]\(([^):#\s]+)(#[^)]*)?\)`)
	anyBlock   = regexp.MustCompile("(?ms)^```.*?^```|`[^`\n]*`")
)

// read returns the files with a suffix, by path, without indentation or empty lines.
func read(t *testing.T, suffix string) map[string]string {
	files := make(map[string]string)
	require.NoError(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == ".git" && entry.IsDir() { // in a worktree it is a file
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, suffix) {
			return err
		}
		data, err := fs.ReadFile(repository, name)
		var text strings.Builder
		for line := range strings.Lines(string(data)) {
			if words := strings.Fields(line); len(words) > 0 {
				text.WriteString(strings.Join(words, " ") + "\n")
			}
		}
		files[name] = text.String()
		return err
	}))
	require.NotEmpty(t, files)
	return files
}

// isExcerpt tells whether source holds block, in which a line "// ..." stands
// for any lines.
func isExcerpt(block, source string) (found bool) {
	for part := range strings.SplitSeq(block, "// ...\n") {
		if _, source, found = strings.Cut(source, part); !found {
			break
		}
	}
	return found
}

func TestEveryGoBlockIsAnExcerptOfCompiledCode(t *testing.T) {
	sources := slices.Collect(maps.Values(read(t, ".go")))
	blocks := 0
	for page, text := range read(t, ".md") {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			blocks++
			assert.True(t, slices.ContainsFunc(sources, func(source string) bool { return isExcerpt(block[1], source) }),
				"%s: no Go file holds this block:\n%s", page, block[1])
		}
	}
	assert.Positive(t, blocks)
}

func TestEveryLinkLeadsToAFile(t *testing.T) {
	for page, text := range read(t, ".md") {
		for _, link := range localLink.FindAllStringSubmatch(anyBlock.ReplaceAllString(text, ""), -1) {
			_, err := fs.Stat(repository, path.Join(path.Dir(page), link[1]))
			assert.NoError(t, err, page)
		}
	}
}
