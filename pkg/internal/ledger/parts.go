package ledger

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"hash/fnv"
	"io"
	"maps"
	"slices"
	"time"

	api "github.com/secret-courier/secret-courier/pkg/apis/v1alpha1"
	"github.com/secret-courier/secret-courier/pkg/internal/lazymap"
	"github.com/secret-courier/secret-courier/pkg/internal/model"
	"github.com/secret-courier/secret-courier/pkg/internal/rules/routing"
	"github.com/secret-courier/secret-courier/remote"
)

const (
	// partText is how much JSON a part may have, besides its largest source, before the parts are doubled. That source is left out,
	// or a single large one would double them until it had a part to itself. It is made from annotations
	// of at most 256 KiB, so the part still fits a ConfigMap once it is compressed.
	partText = 256 << 10
	// maxText bounds what a part may inflate to.
	maxText = 16 << 20
	// maxParts ends the doubling if two large entries have the same hash.
	maxParts = 1 << 16
)

// Contents is all that is stored.
type Contents struct {
	routing.Ledger
	// Deletions has, for each cluster, those that its breaker still counts.
	Deletions map[remote.ID][]model.Deletion
	// Registered has a registration of each cluster. The map is immutable.
	Registered map[remote.ID]api.RegistrationReference
}

// part is the JSON in one ConfigMap. It is stored: extend it, never change it.
//
// An entry is in the part whose index is the FNV-1a hash of its name, modulo Count. That is a power of two, and
// only grows. So an entry only ever moves to a part with a higher index, which is written first, and read last.
type part struct {
	Count int `json:"count"`
	// Incomplete is in the first part.
	Incomplete bool                                 `json:"incomplete,omitempty"`
	Sources    map[string]*routing.Remembered       `json:"sources,omitempty"`
	NewData    map[string]time.Time                 `json:"newData,omitempty"`
	Deletions  map[string][]deletion                `json:"deletions,omitempty"`
	Clusters   map[string]*routing.LentLabels       `json:"clusters,omitempty"`
	Registered map[string]api.RegistrationReference `json:"registered,omitempty"`
}

// deletion is a model.Deletion.
type deletion struct {
	Copy       string    `json:"copy"`
	Source     string    `json:"source"`
	At         time.Time `json:"at"`
	SourceGone bool      `json:"sourceGone,omitempty"`
}

// largestSource returns the size of its JSON.
func (p *part) largestSource() (size int) {
	for _, entry := range p.Sources {
		text, _ := json.Marshal(entry) // Strings and times always encode.
		size = max(size, len(text))
	}
	return size
}

// split returns the JSON of the parts that are not empty, and of the first, by index. There are at least as many as before.
func split(contents Contents, before int) map[int][]byte {
	for count := max(before, 1); ; count *= 2 {
		texts, fits := map[int][]byte{}, true
		for index, p := range distribute(contents, count) {
			texts[index], _ = json.Marshal(p) // Strings, numbers and times always encode.
			fits = fits && (len(texts[index]) <= partText || len(texts[index])-p.largestSource() <= partText)
		}
		if fits || count >= maxParts {
			return texts
		}
	}
}

func distribute(contents Contents, count int) map[int]*part {
	parts := map[int]*part{0: {Count: count, Incomplete: contents.Incomplete}}
	partOf := func(name string) *part {
		hash := fnv.New32a()
		_, _ = io.WriteString(hash, name) // A hash takes any write.
		index := int(hash.Sum32() % uint32(count))
		if parts[index] == nil {
			parts[index] = &part{Count: count}
		}
		return parts[index]
	}
	for name, entry := range contents.Sources {
		lazymap.Put(&partOf(name.String()).Sources, name.String(), entry)
	}
	for name, at := range contents.NewData {
		lazymap.Put(&partOf(name.String()).NewData, name.String(), at)
	}
	for id, entry := range contents.Clusters {
		lazymap.Put(&partOf(id.String()).Clusters, id.String(), entry)
	}
	for id, reference := range contents.Registered {
		lazymap.Put(&partOf(id.String()).Registered, id.String(), reference)
	}
	for id, deletions := range contents.Deletions {
		var list []deletion
		for _, d := range deletions {
			list = append(list, deletion{Copy: d.Key.String(), Source: d.Source.String(), At: d.At, SourceGone: d.SourceGone})
		}
		lazymap.Put(&partOf(id.String()).Deletions, id.String(), list)
	}
	return parts
}

// join takes nil for a part that is damaged.
func join(parts map[int]*part) (contents Contents) {
	for _, index := range slices.Sorted(maps.Keys(parts)) {
		p := parts[index]
		contents.Incomplete = contents.Incomplete || p == nil || p.Incomplete
		if p == nil {
			continue
		}
		for name, entry := range p.Sources {
			if entry != nil {
				lazymap.Put(&contents.Sources, model.ParseKey(name), entry)
			}
		}
		for name, at := range p.NewData {
			lazymap.Put(&contents.NewData, model.ParseKey(name), at)
		}
		for cluster, entry := range p.Clusters {
			if entry != nil {
				lazymap.Put(&contents.Clusters, remote.ParseID(cluster), entry)
			}
		}
		for cluster, reference := range p.Registered {
			lazymap.Put(&contents.Registered, remote.ParseID(cluster), reference)
		}
		for cluster, list := range p.Deletions {
			var deletions []model.Deletion
			for _, d := range list {
				deletions = append(deletions, model.Deletion{Key: model.ParseKey(d.Copy), Source: model.ParseKey(d.Source), At: d.At, SourceGone: d.SourceGone})
			}
			lazymap.Put(&contents.Deletions, remote.ParseID(cluster), deletions)
		}
	}
	return contents
}

func pack(text []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	// A buffer takes all.
	_, _ = writer.Write(text)
	_ = writer.Close()
	return packed.Bytes()
}

// unpack returns nil and no text if the part is damaged.
func unpack(packed []byte) (_ *part, text []byte) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, nil
	}
	var p part
	if text, err = io.ReadAll(io.LimitReader(reader, maxText)); err != nil || json.Unmarshal(text, &p) != nil || p.Count < 1 || p.Count > maxParts {
		return nil, nil
	}
	return &p, text
}
