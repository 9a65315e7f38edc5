// Package tests checks the shape of the whole module. The folders below it test the program.
package tests

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"electrod/internal/testkit/rigtest"
)

// goPackage is what `go list` says of a package, leaving out its tests.
type goPackage struct {
	ImportPath string
	Dir        string
	Imports    []string
	Deps       []string
}

func listPackages(t *testing.T) (packages []goPackage) {
	t.Helper()
	cmd := exec.Command("go", "list", "-json=ImportPath,Dir,Imports,Deps", "electrod/...")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	rigtest.Check(t, err)
	decoder := json.NewDecoder(bytes.NewReader(out))
	for decoder.More() {
		var p goPackage
		rigtest.Check(t, decoder.Decode(&p))
		packages = append(packages, p)
		// go test keeps a result until something changes that the test itself has read.
		_, err := os.ReadDir(p.Dir)
		rigtest.Check(t, err)
	}
	return packages
}

// topFolder is "" for a package of another module.
func topFolder(importPath string) string {
	inside, ours := strings.CutPrefix(importPath, "electrod/")
	if !ours {
		return ""
	}
	folder, _, _ := strings.Cut(inside, "/")
	return folder
}

func TestNoTwoTopLevelFoldersImportEachOther(t *testing.T) {
	type edge struct{ from, to string }
	examples := map[edge]string{}
	for _, p := range listPackages(t) {
		for _, imported := range p.Imports {
			e := edge{topFolder(p.ImportPath), topFolder(imported)}
			if e.to != "" && e.to != e.from {
				examples[e] = p.ImportPath + " imports " + imported
			}
		}
	}
	if examples[edge{"sync", "store"}] == "" {
		t.Fatalf("the listing misses a known import: %v", examples)
	}
	for e, example := range examples {
		back, found := examples[edge{e.to, e.from}]
		if found && e.from < e.to {
			t.Errorf("%s, and %s", example, back)
		}
	}
}

func TestTheProgramHoldsNoTestCode(t *testing.T) {
	packages := listPackages(t)
	program := slices.IndexFunc(packages, func(p goPackage) bool { return p.ImportPath == "electrod/cmd/electrod" })
	if program < 0 {
		t.Fatal("the listing misses the program")
	}
	for _, dependency := range packages[program].Deps {
		for _, forTests := range []string{"electrod/internal/testkit", "testing", "net/http/httptest"} {
			if dependency == forTests || strings.HasPrefix(dependency, forTests+"/") {
				t.Errorf("the program depends on %s", dependency)
			}
		}
	}
}

// diagram gives the arrows of docs/architecture.md, by import path.
func diagram(t *testing.T) (arrows map[string][]string) {
	t.Helper()
	page, err := os.ReadFile("../docs/architecture.md")
	rigtest.Check(t, err)
	paths := map[string]string{}
	arrows = map[string][]string{}
	for _, box := range regexp.MustCompile(`(\w+)\["([\w/]+)`).FindAllStringSubmatch(string(page), -1) {
		paths[box[1]] = "electrod/" + box[2]
		arrows[paths[box[1]]] = nil
	}
	for _, line := range regexp.MustCompile(`(\w+) --> (.*)`).FindAllStringSubmatch(string(page), -1) {
		for target := range strings.SplitSeq(line[2], " & ") {
			arrows[paths[line[1]]] = append(arrows[paths[line[1]]], paths[target])
		}
	}
	return arrows
}

func TestTheDiagramShowsTheImports(t *testing.T) {
	arrows := diagram(t)
	var leadsTo func(from, to string) bool
	leadsTo = func(from, to string) bool {
		return from == to || slices.ContainsFunc(arrows[from], func(next string) bool { return leadsTo(next, to) })
	}
	drawn := 0
	for _, p := range listPackages(t) {
		targets, isDrawn := arrows[p.ImportPath]
		if !isDrawn {
			continue
		}
		drawn++
		for _, target := range targets {
			if !slices.Contains(p.Imports, target) {
				t.Errorf("%s does not import %q", p.ImportPath, target)
			}
		}
		for _, imported := range p.Imports {
			mustBeDrawn := topFolder(imported) != "" && !strings.Contains(imported, "/internal/")
			if mustBeDrawn && !leadsTo(p.ImportPath, imported) {
				t.Errorf("no arrows lead from %s to %s", p.ImportPath, imported)
			}
		}
	}
	if drawn == 0 || drawn != len(arrows) {
		t.Errorf("%d of the %d boxes are packages", drawn, len(arrows))
	}
}
