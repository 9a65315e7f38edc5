package config

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

const (
	envPrefix  = "ELECTROD_"
	configFlag = "config"
	configEnv  = envPrefix + "CONFIG"
)

// Flag is the setting's name on the command line, without dashes in front.
func (s Setting) Flag() string { return strings.ReplaceAll(s.Key, "_", "-") }

// Env is the setting's environment variable.
func (s Setting) Env() string {
	return envPrefix + strings.ToUpper(strings.ReplaceAll(s.Key, ".", "_"))
}

// AddFlags defines --config and a flag for every setting.
func AddFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	help := "read settings from this TOML `FILE` (default " + SystemFile + `, if it exists; "" for none)`
	flags.Var(new(flagValue), configFlag, help)
	for _, s := range new(Config).Settings() {
		flags.Var(&flagValue{text: s.Default, isList: s.isList}, s.Flag(), s.Help)
		if s.isSwitch {
			flags.Lookup(s.Flag()).NoOptDefVal = "true"
		}
	}
}

// flagValue is a pflag.Value that notices being given two values. It leaves the
// error to Load, since pflag's would repeat the value, which may be a password.
type flagValue struct {
	text            string
	isList          bool
	given, repeated bool
}

func (f *flagValue) String() string { return f.text }
func (f *flagValue) Type() string   { return "string" }

func (f *flagValue) Set(text string) error {
	if f.given && f.isList {
		text = f.text + "," + text
	} else if f.given && text != f.text {
		f.repeated = true
	}
	f.given = true
	f.text = text
	return nil
}

func refuseRepeats(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if value, ok := flag.Value.(*flagValue); ok && value.repeated {
			err = fmt.Errorf("--%s is given more than once; give it once", flag.Name)
		}
	})
	return err
}

// NormalizeFlag lets a flag be spelt like its key.
func NormalizeFlag(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
}

// given is a value and where it came from.
type given struct {
	value
	origin string
}

// Load combines the defaults, the file, the environment and flags from AddFlags.
func Load(flags *pflag.FlagSet, m Machine) (*Config, error) {
	if err := refuseRepeats(flags); err != nil {
		return nil, err
	}
	c := &Config{digests: map[string][32]byte{}}
	settings := c.Settings()
	env := map[string]string{}
	for _, pair := range m.Environ {
		name, text, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, envPrefix) {
			env[name] = text
		}
	}

	file, named := env[configEnv]
	delete(env, configEnv)
	if flags.Changed(configFlag) {
		file = flags.Lookup(configFlag).Value.String()
	} else if !named {
		file = c.systemFile(m)
	}
	tables, err := fileValues(file, settings)
	if err != nil {
		return nil, err
	}
	values := tables[0]
	if len(values) > 0 {
		c.file = file
	}
	if err := c.addLaterFallbacks(tables[1:]); err != nil {
		return nil, err
	}

	for _, s := range settings {
		if text, ok := env[s.Env()]; ok {
			values[s.Key] = given{value{text: text}, s.Env()}
			delete(env, s.Env())
		}
		if flags.Changed(s.Flag()) {
			values[s.Key] = given{value{text: flags.Lookup(s.Flag()).Value.String()}, "--" + s.Flag()}
		}
		v := cmp.Or(values[s.Key], given{value{text: s.Default}, s.Key})
		c.digests[s.Key] = sha256.Sum256([]byte(v.text))
		if err := s.parse(v.value); err != nil {
			return nil, fmt.Errorf("%s: %w", v.origin, err)
		}
	}
	// Only a warning: Kubernetes sets variables named after a service called electrod.
	for name := range env {
		c.warn("%s is not a setting%s", name, Suggest(strings.TrimPrefix(name, envPrefix), Setting.Env))
	}
	slices.Sort(c.Warnings)
	_, c.blocksDirGiven = values["node.blocks_dir"]
	_, memoryChosen := values["memory"]
	if err := c.fitMemory(m.MemoryLimit, memoryChosen); err != nil {
		return nil, err
	}
	return c, c.finish()
}

func (c *Config) warn(format string, args ...any) {
	c.Warnings = append(c.Warnings, fmt.Sprintf(format, args...))
}

// fileValues gives a file's values, and then those of each [[fallback]] after the first. There are none if file is "".
func fileValues(file string, settings []Setting) ([]map[string]given, error) {
	values := []map[string]given{{}}
	if file == "" {
		return values, nil
	}
	entries, err := readFile(file)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		origin := fmt.Sprintf("%s, line %d: %s", file, e.line, e.key)
		if !slices.ContainsFunc(settings, func(s Setting) bool { return s.Key == e.key }) {
			return nil, fmt.Errorf("%s is not a setting%s", origin, Suggest(e.key, keyOf))
		}
		e.dir = filepath.Dir(file)
		for len(values) <= e.repeat {
			values = append(values, map[string]given{})
		}
		values[e.repeat][e.key] = given{e.value, origin}
	}
	return values, nil
}
