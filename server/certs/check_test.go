package certs_test

import (
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"electrod/internal/testkit/rigtest"
	"electrod/server/certs"
)

// makeFiles has OpenSSL write what people really give electrod.
const makeFiles = `
new='openssl req -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256'
$new -x509 -days 90 -subj /CN=signer -keyout signer.key -out signer.pem
$new -subj /CN=leaf -keyout leaf.key -out leaf.csr
openssl x509 -req -days 90 -in leaf.csr -CA signer.pem -CAkey signer.key -out leaf.pem
cat leaf.pem signer.pem >fullchain.pem
openssl req -nodes -newkey ed25519 -x509 -days 90 -subj /CN=edwards -keyout edwards.key -out edwards.pem
openssl pkey -aes256 -passout pass:secret -in signer.key -out locked.key
openssl ec -aes256 -passout pass:secret -in signer.key -out locked-old.key
openssl x509 -outform der -in signer.pem -out signer.der
for kind in pem key; do
  { printf '\xef\xbb\xbf'; sed 's/$/\r/' signer.$kind; } >notepad.$kind
  iconv -t utf-16 signer.$kind >powershell.$kind
done
`

func TestWhatMakesAWalletRefuseACertificateIsNamed(t *testing.T) {
	_, err := exec.LookPath("openssl")
	rigtest.Need(t, "openssl", err)
	dir := t.TempDir()
	cmd := exec.Command("bash", "-ec", makeFiles)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	keep := func(certFile, keyFile string) *certs.Keeper {
		return certs.NewKeeper(filepath.Join(dir, certFile), filepath.Join(dir, keyFile), slog.New(slog.DiscardHandler))
	}

	for _, c := range []struct{ certFile, keyFile, refusal, flaw string }{
		{"signer.pem", "signer.key", "", ""},
		{"fullchain.pem", "leaf.key", "", ""},
		{"notepad.pem", "notepad.key", "", ""},
		{"powershell.pem", "powershell.key", "", ""},
		{"leaf.pem", "leaf.key", "", `lacks the intermediate "CN=signer"`},
		{"edwards.pem", "edwards.key", "", "Ed25519"},
		{"signer.pem", "locked.key", "has a passphrase", ""},
		{"signer.pem", "locked-old.key", "has a passphrase", ""},
		{"signer.der", "signer.key", "convert a .der", ""},
	} {
		keeper := keep(c.certFile, c.keyFile)
		expectError(t, c.certFile+" and "+c.keyFile, keeper.Load(), c.refusal)
		expectError(t, c.certFile, keeper.Flaw(), c.flaw)
	}

	made := time.Now()
	synctest.Test(t, func(t *testing.T) { // whose clock starts in 2000
		const day = 24 * time.Hour
		keeper := keep("signer.pem", "signer.key")
		expectError(t, "in 2000", keeper.Flaw(), "check this machine's clock")
		time.Sleep(time.Until(made.Add(75 * day)))
		expectError(t, "after 75 days", keeper.Flaw(), "")
		check(t, os.Remove(filepath.Join(dir, "signer.key")))
		time.Sleep(time.Second)
		expectError(t, "without its key", keeper.Flaw(), "the next start would fail")
		time.Sleep(2 * day)
		expectError(t, "after 77 days", keeper.Flaw(), "expires on")
		time.Sleep(14 * day)
		expectError(t, "after 91 days", keeper.Flaw(), "has expired")
	})
}

// expectError wants no error if want is "".
func expectError(t *testing.T, name string, got error, want string) {
	t.Helper()
	if (got == nil) != (want == "") || (got != nil && !strings.Contains(got.Error(), want)) {
		t.Errorf("%s: got %v, want %q", name, got, want)
	}
}
