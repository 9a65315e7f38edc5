package page

import (
	"encoding/binary"

	"electrod/internal/shortid"
)

// DecodeFormat1 appends every list of a page that format 1 wrote to lists.
func DecodeFormat1(layout *Layout, data []byte, lists *Lists) (err error) {
	var id [shortid.Size]byte
	for len(data) > 0 {
		shared := int(data[0] >> 4) // bytes of the previous ID
		length := uint64(data[0] & 15)
		data = data[1:]
		if length == 0 {
			var n int
			length, n = binary.Uvarint(data)
			if n <= 0 {
				return ErrMalformed
			}
			data = data[n:]
		}
		suffix := layout.IDSize() - shared
		if suffix <= 0 || suffix > len(data) || length > uint64(len(data)-suffix) {
			return ErrMalformed
		}
		copy(id[shared:], data[:suffix])
		data = data[suffix:]

		lists.Begin(shortid.ToWords(id))
		lists.Entries, err = List(data[:length]).Decode(lists.Entries, 0)
		if err != nil {
			return err
		}
		data = data[length:]
	}
	return nil
}
