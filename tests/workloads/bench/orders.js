// Encodes, parses and sorts records for ever, through the event loop.
function oneRound() {
  const orders = Array.from({ length: 2000 }, () => ({ id: Math.random().toString(36) }));
  JSON.parse(JSON.stringify(orders)).sort((a, b) => (a.id < b.id ? -1 : 1));
  setImmediate(oneRound);
}

oneRound();
