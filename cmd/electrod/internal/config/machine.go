package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"electrod/internal/size"
)

// SystemFile is read if it exists and no other file is named.
const SystemFile = "/etc/electrod/config.toml"

// Machine is what the settings depend on, besides flags.
type Machine struct {
	Environ     []string
	SystemFile  string
	MemoryLimit size.Bytes // of the container or service; 0 for none
}

// ThisMachine looks at the running process's surroundings.
func ThisMachine() Machine {
	limit, _ := memlimit.FromCgroup() // 0 with any error, such as there being no limit
	return Machine{Environ: os.Environ(), SystemFile: SystemFile, MemoryLimit: size.Bytes(limit)}
}

// systemFile passes over a file that belongs to a service which this user has no part in.
func (c *Config) systemFile(m Machine) string {
	f, err := os.Open(m.SystemFile)
	if err == nil {
		_ = f.Close()
		return m.SystemFile
	}
	if !errors.Is(err, fs.ErrNotExist) {
		c.warn(`%v, so its settings are not used; run this as the service's user, or pass --config ""`, err)
	}
	return ""
}

// fitMemory keeps memory inside a container's limit. That also has to cover what
// the kernel holds for sockets and unwritten files, and the health check's process.
func (c *Config) fitMemory(limit size.Bytes, chosen bool) error {
	const leastSpare = 32 * size.MiB
	room := (limit - max(limit/5, leastSpare)) / size.MiB * size.MiB
	switch {
	case limit == 0 || c.Memory <= room:
		return nil
	case room < MinMemory:
		const least = MinMemory + leastSpare
		return fmt.Errorf("this container or service is limited to %s of memory; raise that to at least %s", limit, least)
	case chosen:
		const cure = "lower memory, or raise the limit"
		c.warn("memory is %s, but this container or service is limited to %s, so %s is used; %s", c.Memory, limit, room, cure)
	}
	c.Memory = room
	return nil
}
