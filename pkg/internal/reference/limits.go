package main

import (
	"fmt"
	"go/constant"
	"path"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/secret-courier/secret-courier/pkg/internal/reference/constants"
	"github.com/secret-courier/secret-courier/pkg/internal/reference/page"
)

const limitsTemplate = "texts/limits.txt"

// writeLimits fills in a template that names each constant, so the page fails if one is renamed and follows if one changes.
func writeLimits(p *page.Page) {
	values := constants.NewReader()
	spell := func(format func(int64) string, isDuration bool) func(string) (string, error) {
		return func(name string) (string, error) {
			n, err := limitValue(values, name, isDuration)
			return format(n), err
		}
	}
	parsed, err := template.New(path.Base(limitsTemplate)).Funcs(template.FuncMap{
		"number":  spell(spellNumber, false),
		"size":    spell(spellSize, false),
		"time":    spell(func(n int64) string { return spellDuration(time.Duration(n)) }, true),
		"seconds": spell(func(n int64) string { return spellDuration(time.Duration(n) * time.Second) }, false),
	}).ParseFS(texts, limitsTemplate)
	if p.Fail(err) {
		return
	}
	var text strings.Builder
	p.Fail(parsed.Execute(&text, nil))
	p.Text(text.String())
}

// limitValue takes a name such as "rules/source.maxWaves". The directory is under pkg/internal, unless it begins with a slash.
func limitValue(values *constants.Reader, name string, isDuration bool) (int64, error) {
	directory, identifier, _ := strings.Cut(name, ".")
	directory, fromRoot := strings.CutPrefix(directory, "/")
	if !fromRoot {
		directory = "pkg/internal/" + directory
	}
	found, err := values.Lookup(directory, identifier)
	if err != nil {
		return 0, err
	}
	n, exact := constant.Int64Val(constant.ToInt(found.Val()))
	if !exact || isDuration != (found.Type().String() == "time.Duration") {
		return 0, fmt.Errorf("%s has the type %s; use the function that fits it", name, found.Type())
	}
	return n, nil
}

func spellNumber(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", spellNumber(n/1000), n%1000)
}

func spellSize(bytes int64) string {
	switch {
	case bytes%(1<<20) == 0:
		return spellNumber(bytes>>20) + " MiB"
	case bytes%(1<<10) == 0:
		return spellNumber(bytes>>10) + " KiB"
	}
	return spellNumber(bytes) + " bytes"
}

// spellDuration uses the largest unit that needs no rounding, unlike words.Duration, which is for ages.
func spellDuration(d time.Duration) string {
	unit, name := time.Second, "second"
	switch {
	case d%(24*time.Hour) == 0:
		unit, name = 24*time.Hour, "day"
	case d%time.Hour == 0:
		unit, name = time.Hour, "hour"
	case d%time.Minute == 0:
		unit, name = time.Minute, "minute"
	}
	if d != unit {
		name += "s"
	}
	return fmt.Sprintf("%g %s", float64(d)/float64(unit), name)
}
