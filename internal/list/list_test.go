package list_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/list"
)

type item struct{ link list.Link[item] }

func TestAListAgreesWithASlice(t *testing.T) {
	var (
		l     list.List[item]
		want  []*item
		items [4]item
	)
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		it := &items[r.IntN(len(items))]
		i := slices.Index(want, it)
		require.Equal(t, i >= 0, it.link.InList())
		if i >= 0 {
			l.Remove(&it.link)
			want = slices.Delete(want, i, i+1)
		} else {
			l.PushBack(&it.link, it)
			want = append(want, it)
		}

		require.True(t, slices.Equal(want, slices.Collect(l.All)))
		require.Equal(t, len(want), l.Len())
		var front, back *item
		if len(want) > 0 {
			front, back = want[0], want[len(want)-1]
		}
		require.Same(t, front, l.Front())
		require.Same(t, back, l.Back())
	}
}
