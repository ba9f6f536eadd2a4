package inventory

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
)

// kindsFile is the form of the file that --cluster-kinds-file names.
type kindsFile struct {
	Kinds []Kind `json:"kinds"`
}

// Parse reads a file of kinds in YAML or JSON, which may have several documents. It refuses a field that it does not know.
func Parse(data []byte) (kinds []Kind, _ error) {
	text := transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(unicode.UTF8.NewDecoder()))
	documents := utilyaml.NewYAMLReader(bufio.NewReader(text))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		var file kindsFile
		if err == nil {
			err = yaml.UnmarshalStrict(document, &file)
		}
		if err != nil {
			return nil, explain(err)
		}
		kinds = append(kinds, file.Kinds...)
	}
	if len(kinds) == 0 {
		return nil, errors.New("it describes no kind; list them under kinds:, as docs/connect.md shows")
	}
	for i, kind := range kinds {
		if err := kind.validate(); err != nil {
			return nil, fmt.Errorf("kind %s: %w", cmp.Or(kind.Name, "number "+strconv.Itoa(i+1)), err)
		}
		if slices.ContainsFunc(kinds[:i], func(earlier Kind) bool { return earlier.Name == kind.Name }) {
			return nil, fmt.Errorf("kind %s is described twice; rename or remove one", kind.Name)
		}
	}
	return kinds, nil
}

// explain turns a parser's error into a message for the file's author. It drops the names of the parser's own steps.
func explain(err error) error {
	steps := strings.NewReplacer("error unmarshaling JSON: ", "", "while decoding JSON: ", "", "error converting YAML to JSON: ", "", "json: ", "")
	return fmt.Errorf("%s; docs/connect.md has the form of the file", steps.Replace(err.Error()))
}
