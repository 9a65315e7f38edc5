// Package pasted works out what people mean by what they paste into a search box or onto a command line.
// No error repeats any of its input.
package pasted

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"electrod/internal/chain"
	"electrod/internal/descriptor"
	"electrod/internal/size"
)

// Bounds on one text.
const (
	MaxLength   = 64 * size.KiB
	maxBranches = 32
)

// Subject is what a text names: one block, or any number of the rest.
type Subject struct {
	Height   *chain.Height
	Hashes   [][32]byte // as a txid, a block hash or a script hash is read
	Scripts  [][]byte   // of addresses
	Branches []descriptor.Branch
}

var (
	privateKey = regexp.MustCompile(`\b([xyzYZtuvUV]prv\w{20}|[5KL9c][1-9A-HJ-NP-Za-km-z]{50,51}\b)`)
	seedWords  = regexp.MustCompile(`^(\d*\W*\pL{3,8}\b\W*){12,}$`)
	// A descriptor is looked for anywhere, since wallets export them among comments or in JSON.
	descriptors = regexp.MustCompile(`\b[a-z_]+\([\w()\[\]{}<>,;'/*]{30,}\)(#\w*)?`)
	extendedKey = regexp.MustCompile(`^(\[.*\])?[xyzYZtuvUV]pub`)
	height      = regexp.MustCompile(`^#?\d{1,3}([,. ]?\d{3}){0,2}$`)
	paymentLink = regexp.MustCompile(`(?i)bitcoin:(//)?([^?\s]*)(\?\S*)?`)
	outputIndex = regexp.MustCompile(`^([0-9a-fA-F]{64}):\d+$`)
)

// Parse fails unless all of a text is understood.
func Parse(text string, network *chain.Network) (s Subject, err error) {
	if size.Bytes(len(text)) > MaxLength {
		return s, fmt.Errorf("that is longer than %s; ask for less at a time", MaxLength)
	}
	text = strings.TrimSpace(strings.Map(plain, text))
	switch {
	case privateKey.MatchString(text), seedWords.MatchString(text):
		return s, descriptor.ErrPrivate
	case height.MatchString(text):
		number, _ := strconv.Atoi(strings.Map(digit, text)) // of nine digits at most
		return Subject{Height: new(chain.Height(number))}, nil
	case strings.Contains(text, "("):
		return parseDescriptors(text, network)
	}
	text = paymentLink.ReplaceAllString(text, "$2")
	words := strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`,;"`, r) })
	if len(words) == 0 {
		return s, errors.New("give an address, a txid, a block's height or hash, an xpub or a descriptor")
	}
	const longestGroup = 8
	if len(words[0]) <= longestGroup || s.add(strings.Join(words, ""), network) == nil { // one thing, broken up
		s = Subject{}
		words = []string{strings.Join(words, "")}
	}
	for i, word := range words {
		if err := s.add(word, network); err != nil {
			return Subject{}, numbered(err, i, len(words))
		}
	}
	return s, s.check()
}

// plain drops what cannot be seen, and undoes what a word processor does to a hardened step.
func plain(r rune) rune {
	switch {
	case unicode.Is(unicode.Cf, r):
		return -1
	case r == '’' || r == '‘':
		return '\''
	}
	return r
}

func digit(r rune) rune {
	if unicode.IsDigit(r) {
		return r
	}
	return -1
}

func numbered(err error, i, count int) error {
	if count == 1 {
		return err
	}
	return fmt.Errorf("item %d: %w", i+1, err)
}

func (s *Subject) add(word string, network *chain.Network) error {
	if hash, err := chain.ParseHash[[32]byte](outputIndex.ReplaceAllString(word, "$1")); err == nil {
		s.Hashes = append(s.Hashes, hash)
		return nil
	}
	if extendedKey.MatchString(word) {
		branches, err := descriptor.FromKey(word, network)
		s.Branches = append(s.Branches, branches...)
		return errors.Join(err, s.check())
	}
	script, err := network.AddressScript(word)
	if err == nil {
		s.Scripts = append(s.Scripts, script)
	}
	return err
}

func (s *Subject) check() error {
	if len(s.Branches) > maxBranches {
		return fmt.Errorf("that has over %d ranges of addresses; ask for one wallet at a time", maxBranches)
	}
	return nil
}

// parseDescriptors passes over what lies between them, but not over a part of one.
func parseDescriptors(text string, network *chain.Network) (s Subject, err error) {
	found := descriptors.FindAllString(text, maxBranches+1)
	rest := descriptors.ReplaceAllString(text, "")
	if len(found) == 0 || brokenDescriptor.MatchString(rest) {
		return s, errors.New("a descriptor is cut short, or has a space or a line break in it; copy it again")
	}
	for i, each := range found {
		branches, err := descriptor.Parse(each, network)
		if err != nil {
			return Subject{}, numbered(err, i, len(found))
		}
		s.Branches = append(s.Branches, branches...)
	}
	return s, s.check()
}

var brokenDescriptor = regexp.MustCompile(`\b(w?sh|w?pkh|tr|multi|sortedmulti)\(|pub\w{20}`)
