package health

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"electrod/fetch/blockfiles"
	"electrod/internal/status"
)

const aboutBlockFiles status.Subject = "block files"

// checkBlockFiles only advises, as electrod works without them.
func (d *Doctor) checkBlockFiles(ctx context.Context) (finding status.Finding, usable bool) {
	const slower = "so the node is asked for every block and transaction, which is slower"
	dirs := d.checks.config.BlocksDirs()
	if len(dirs) == 0 {
		return aboutBlockFiles.Fine("not read, as node.blocks_dir is empty"), false
	}
	dir, err := blockfiles.Find(dirs, d.checks.config.Network)
	count := 0
	if err == nil {
		count, err = dir.Check()
	}
	unreadable, isUnreadable := errors.AsType[*blockfiles.UnreadableError](err)
	switch {
	case errors.Is(err, blockfiles.ErrNoFiles):
		const cure = `set node.blocks_dir to where blk*.dat are, or to the node's blocksdir; for a node elsewhere, to ""`
		finding = aboutBlockFiles.Advise("%v, %s; %s", err, slower, cure)
	case isUnreadable && errors.Is(err, fs.ErrPermission):
		finding = aboutBlockFiles.Advise("%v, %s", err, slower)
		finding.PasteWhere = "To let this user read the blocks, but not the wallets (setfacl is in the package acl)"
		finding.Paste = grantBlockFiles(unreadable.Dir)
	case err != nil:
		finding = aboutBlockFiles.Advise("%v; check node.blocks_dir", err)
	case d.lacksTip(ctx, dir):
		const cure = "set node.blocks_dir to the directory that this node writes to"
		finding = aboutBlockFiles.Advise("%s can be read, but lacks the node's last block; %s", dir.Path, cure)
	case os.Geteuid() == 0:
		const caveat = "if electrod runs as another user, run doctor as that one"
		finding = aboutBlockFiles.Fine("%d in %s can be read by root; "+caveat, count, dir.Path)
	default:
		finding = aboutBlockFiles.Fine("%d in %s can be read", count, dir.Path)
	}
	return finding, finding.Severity == status.Fine
}

// lacksTip says no in doubt. The tip of a node that is reindexing, or that runs on an assumeutxo
// snapshot, can be in any file.
func (d *Doctor) lacksTip(ctx context.Context, dir *blockfiles.Dir) bool {
	at, err := d.checks.nodes.Client.Status(ctx)
	return err == nil && !at.Syncing && !d.checks.nodes.Client.LastFeatures().Gaps && !dir.HasLately(at.Best)
}

// grantBlockFiles gives the commands that let this user read the block files, and no other file of the node.
//
// The node sets its umask to 077, so a group or a chmod would not reach the files that it has yet to make. A default
// ACL does, since it takes the umask's place.
func grantBlockFiles(dir string) (commands []string) {
	dir = followLink(dir)
	user := fmt.Sprint("u:", os.Geteuid())
	if closed := closedAbove(dir); len(closed) > 0 {
		commands = append(commands, fmt.Sprintf("sudo setfacl -m %s:x %s", user, strings.Join(closed, " ")))
	}
	const blockFiles = `-maxdepth 1 -type f \( -name 'blk*.dat' -o -name xor.dat \)`
	return append(commands,
		fmt.Sprintf("sudo setfacl -m %s:rx,d:%s:r %s", user, user, shellQuote(dir)),
		fmt.Sprintf("sudo find %s %s -exec setfacl -m %s:r {} +", shellQuote(dir+"/"), blockFiles, user))
}

// followLink gives an absolute path. If path is a link, as to another disk, it is that of the link's target.
func followLink(path string) string {
	path, _ = filepath.Abs(path)
	target, err := os.Readlink(path)
	if err != nil {
		return path
	}
	if filepath.IsAbs(target) {
		return filepath.Clean(target)
	}
	return filepath.Join(filepath.Dir(path), target)
}

// closedAbove lists, quoted, the directories above path that this user cannot enter.
func closedAbove(path string) (closed []string) {
	for path != "/" {
		path = filepath.Dir(path)
		if errors.Is(unix.Access(path, unix.X_OK), fs.ErrPermission) {
			closed = append(closed, shellQuote(path))
		}
	}
	return closed
}

func shellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
