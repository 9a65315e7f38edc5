package e2e_test

import (
	"cmp"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v3"

	"electrod/internal/chain"
	"electrod/internal/testkit/rig"
	"electrod/internal/testkit/rigtest"
)

type composeService struct {
	Environment map[string]string
	Entrypoint  []string
	Command     []string
}

// readCompose fills in a Compose file's variables as Compose does.
func readCompose(t *testing.T, file string, variables map[string]string) map[string]composeService {
	t.Helper()
	text, err := os.ReadFile("../../deploy/" + file)
	check(t, err)
	var compose struct{ Services map[string]composeService }
	check(t, yaml.Unmarshal(text, &compose))
	lookUp := func(reference string) string {
		name, fallback, _ := strings.Cut(reference, ":-")
		return cmp.Or(variables[name], fallback)
	}
	for _, service := range compose.Services {
		for name, value := range service.Environment {
			service.Environment[name] = os.Expand(value, lookUp)
		}
		for i, arg := range service.Command {
			service.Command[i] = os.Expand(arg, lookUp)
		}
	}
	return compose.Services
}

// getAs asks for a path by another name than the server's address.
func (s server) getAs(host, path string) (status int, body string) {
	s.t.Helper()
	req, err := http.NewRequest(http.MethodGet, "http://"+s.HTTP+path, http.NoBody)
	check(s.t, err)
	req.Host = host
	resp, err := http.DefaultClient.Do(req)
	check(s.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(s.t, err)
	return resp.StatusCode, string(text)
}

func TestComposesNodeLacksNothing(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	services := readCompose(t, "compose.yaml", map[string]string{"BLOCKS_PATH": "regtest/blocks"})
	root := t.TempDir()
	prepare := services["volumes"].Entrypoint
	for _, path := range services["volumes"].Command {
		prepare = append(prepare, root+path)
	}
	rigtest.Need(t, "root", os.Chown(t.TempDir(), 1000, 1000))
	run(t, prepare[0], prepare[1:]...)
	for _, path := range []string{"/cookie", "/bitcoin", "/bitcoin/regtest", "/bitcoin/regtest/blocks"} {
		info, err := os.Stat(root + path)
		check(t, err)
		if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 1000 {
			t.Errorf("%s belongs to user %d, and not to the node", path, owner)
		}
	}

	features := featuresOf(services["bitcoind"])
	node := rigtest.Bitcoind(t, rig.NodeOptions{Dir: root + "/bitcoin", ZMQ: true, Args: features}, nil)
	out, err := newServer(t, &node.RPC).command("doctor", "--node.blocks-dir", root+"/bitcoin/regtest/blocks")
	if err != nil || strings.Contains(out, "In bitcoin.conf") || !strings.Contains(out, "ok    block files") {
		t.Errorf("with %q: %v\n%s", features, err, out)
	}
}

// featuresOf gives a node's arguments but for its addresses and paths.
func featuresOf(bitcoind composeService) []string {
	addressOrPath := regexp.MustCompile(`^-(chain|datadir|rpc|zmq)`)
	return slices.DeleteFunc(slices.Clone(bitcoind.Command), addressOrPath.MatchString)
}

func TestComposesPrunedVariantDiffersOnlyInPruning(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	full := strings.Join(readCompose(t, "compose.yaml", nil)["bitcoind"].Command, " ")
	services := readCompose(t, "compose.pruned.yaml", nil)
	pruned := strings.Join(services["bitcoind"].Command, " ")
	if pruned != strings.Replace(full, "-txindex=1", "-prune=1", 1) {
		t.Errorf("the nodes differ:\n%s\n%s", full, pruned)
	}
	args := append(featuresOf(services["bitcoind"]), "-fastprune", "-checkblockindex=0")
	node := rigtest.Bitcoind(t, rig.NodeOptions{Args: args}, bury(smallChain()[:1]))
	s := newServer(t, &node.RPC)
	s.Wrapper = []string{"env"}
	for name, value := range services["electrod"].Environment {
		s.Wrapper = append(s.Wrapper, name+"="+value)
	}
	s.serve()
	s.awaitPruning(&node.RPC, 1)
}

func TestKubernetesReplicasKnowTheirNames(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	text, err := os.ReadFile("../../deploy/kubernetes.yaml")
	check(t, err)
	var set struct {
		Spec struct {
			Template struct {
				Spec struct {
					Containers []struct {
						Env []struct{ Name, Value string }
					}
				}
			}
		}
	}
	documents := strings.Split(string(text), "\n---\n")
	check(t, yaml.Unmarshal([]byte(documents[len(documents)-1]), &set))

	s := newServer(t, &rigtest.Simnode(t, chain.Regtest, smallChain()[:1]).RPC)
	pod := strings.NewReplacer("$(POD)", "electrod-1", "$(NAMESPACE)", "bitcoin")
	for _, variable := range set.Spec.Template.Spec.Containers[0].Env {
		if variable.Name == "ELECTROD_HTTP_ALLOWED_HOSTS" {
			s.Wrapper = []string{"env", variable.Name + "=" + pod.Replace(variable.Value)}
		}
	}
	s.serve()
	for host, want := range map[string]int{
		"electrod-1.electrod-replicas:50080":                            200,
		"electrod-1.electrod-replicas.bitcoin.svc.cluster.local.:50080": 200,
		"electrod-replicas.bitcoin.svc:50080":                           200,
		"other.example:50080":                                           403,
	} {
		got, _ := s.getAs(host, "/metrics")
		if got != want {
			t.Errorf("%s: got %d, want %d", host, got, want)
		}
	}
}

// installTorStarter plays the script of umbrelOS that makes an onion.
func installTorStarter(t *testing.T, root string) {
	const startTor = "#!/bin/sh\nmkdir $TOR_DATA_DIR/app-$2-rpc && echo wallets.onion >$TOR_DATA_DIR/app-$2-rpc/hostname\n"
	check(t, os.Mkdir(filepath.Join(root, "scripts"), 0o700))
	// Written by another process: a file that this one has open may be inherited by a child, and then cannot be run.
	run(t, "bash", "-c", `printf %s "$1" >"$0" && chmod +x "$0"`, filepath.Join(root, "scripts", "app"), startTor)
}

// startOnUmbrel does what umbrelOS does before it starts the containers, and gives their settings.
func startOnUmbrel(t *testing.T, root, network string) map[string]composeService {
	t.Helper()
	const start = `hooks/pre-start; source exports.sh; env`
	cmd := exec.Command("bash", "-euc", start)
	cmd.Dir = "../../deploy/umbrel"
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "UMBREL_ROOT=" + root, "APP_DATA_DIR=" + root, "APP_BITCOIN_NETWORK=" + network,
		"APP_ID=electrod", "EXPORTS_APP_ID=electrod", "TOR_DATA_DIR=" + root, "EXPORTS_TOR_DATA_DIR=" + root,
	}
	variables := map[string]string{}
	for line := range strings.Lines(string(output(t, cmd))) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		variables[name] = value
	}
	return readCompose(t, "umbrel/docker-compose.yml", variables)
}

func TestTheUmbrelAppKeepsAFolderForEachNetworkAndShowsItsOnion(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	root := t.TempDir()
	installTorStarter(t, root)
	volume := filepath.Join(root, "data", "electrod")
	sim := rigtest.Simnode(t, chain.Regtest, smallChain())
	newServer(t, &sim.RPC).says(true, "index --data-dir "+volume, "at the node's tip") // where 0.1.0 kept it

	settings := startOnUmbrel(t, root, "regtest")["server"].Environment
	dataDir := strings.Replace(settings["ELECTROD_DATA_DIR"], "/data", volume, 1)
	s := newServer(t, &sim.RPC, "--data-dir", dataDir)
	s.Wrapper = []string{"env"}
	for name, value := range settings {
		if !strings.HasPrefix(name, "ELECTROD_NODE_") { // flags beat the rest of what is particular to a container
			s.Wrapper = append(s.Wrapper, name+"="+value)
		}
	}
	s.serve()
	s.expectLogged("running the first sync", 0)
	for host, want := range map[string]string{
		"dashboard.onion":        `"connect":"wallets.onion:50004:t"`,
		"umbrel.lan:50080":       `"public":["wallets.onion:50004:t"]`,
		"umbrel.tail1234.ts.net": `"ready":true`,
	} {
		_, body := s.getAs(host, "/status")
		if !strings.Contains(body, want) {
			t.Errorf("%s: want %s in %s", host, want, body)
		}
	}

	switched := startOnUmbrel(t, root, "signet")["server"].Environment["ELECTROD_DATA_DIR"]
	_, err := os.Stat(strings.Replace(switched, "/data", volume, 1))
	if !os.IsNotExist(err) {
		t.Errorf("signet is given %s, which is in use (%v)", switched, err)
	}
}

// The test's client stands where Tor does: at a trusted address, and on the port that Tor is told to use.
func TestTorsVisitorsAreStrangersInEveryRecipe(t *testing.T) {
	skipIfShort(t, nothingToRace)
	t.Parallel()
	root := t.TempDir()
	installTorStarter(t, root)
	compose := readCompose(t, "compose.yaml", nil)
	umbrel := startOnUmbrel(t, root, "regtest")
	manual, err := os.ReadFile("../../docs/setup.md")
	check(t, err)
	documented := regexp.MustCompile(`(?m)^tcp = \[(.*)\]$`).FindStringSubmatch(string(manual))[1]
	sim := rigtest.Simnode(t, chain.Regtest, smallChain()[:1])

	for name, recipe := range map[string]struct{ tor, listeners string }{
		"Compose": {strings.Join(compose["tor"].Command, " "), compose["electrod"].Environment["ELECTROD_LISTEN_TCP"]},
		"Umbrel":  {strings.Join(umbrel["tor"].Command, " "), umbrel["server"].Environment["ELECTROD_LISTEN_TCP"]},
		"torrc":   {string(manual), strings.NewReplacer(`"`, "", " ", "").Replace(documented)},
	} {
		torPort := regexp.MustCompile(`HiddenServicePort '?\d+ [\d.]+:(\d+)`).FindStringSubmatch(recipe.tor)[1]
		s := newServer(t, &sim.RPC)
		forTor := rig.FreeAddr()
		listeners := regexp.MustCompile(`[\d.]+:\d+`).ReplaceAllStringFunc(recipe.listeners, func(addr string) string {
			if strings.HasSuffix(addr, ":"+torPort) {
				return forTor
			}
			return s.TCP
		})
		s.Args = append(s.Args, "--listen.tcp", listeners, "--listen.public", "wallets.onion:50001:t")
		s.serve()
		check(t, s.dial().Call(nil, "server.version", "own", "1.4"))
		check(t, rigtest.Dial(t, forTor).Call(nil, "server.version", "Tor", "1.4"))
		if trust := s.trustByName(); !trust["own"] || trust["Tor"] {
			t.Errorf("%s trusts %v", name, trust)
		}
	}
}
