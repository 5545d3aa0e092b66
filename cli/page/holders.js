// The tree of holders: a root, its fields, and the sites through which it reaches its blocks.
function buildHolderTree(holder) {
  const root = {name: holder.name, children: []};
  const nodes = holder.nodes.map((node) => ({...node, children: []}));
  const fields = new Map();
  for (const node of nodes) {
    if (node.field && !fields.has(node.field)) {
      fields.set(node.field, {name: node.field, bytes: 0, children: []});
      root.children.push(fields.get(node.field));
    }
    (nodes[node.parent] ?? fields.get(node.field) ?? root).children.push(node);
  }
  root.bytes = holder.bytes - sum(nodes.map((node) => node.bytes));
  const addUp = (node) => {
    node.total = node.bytes + sum(node.children.map(addUp));
    node.children.sort((a, b) => b.total - a.total);
    return node.total;
  };
  addUp(root);
  if (root.bytes > 0) root.children.push({name: 'other places', total: root.bytes, children: []});
  return root;
}

// A branch starts open if it has at least a quarter of what the largest holder has.
function describeHolderNode(node, most) {
  const share = element('span', 'share');
  share.style.width = `${100 * node.total / (most || 1)}%`;
  const cells = [element('b', 'size', readableBytes(node.total)),
                 element('span', 'about', node.name, share)];
  if (!node.children.length) return element('div', 'held', element('p', '', ...cells));
  const branch = element('details', 'held', element('summary', '', ...cells),
                         ...node.children.map((child) => describeHolderNode(child, most)));
  branch.open = node.total >= most / 4;
  return branch;
}

function showHolders() {
  const trees = memory.holders.map(buildHolderTree);
  byId('holders').append(
      element('div', 'scroll', ...trees.map((tree) => describeHolderNode(tree, trees[0].total))),
      paragraph('caption', 'A size includes all that is beneath it.'),
      paragraph('caption', memory.more_holders));
}
