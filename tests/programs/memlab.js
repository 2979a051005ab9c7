// Prints what memlab makes of a heap snapshot: node memlab.js PACKAGE FILE
const [library, file] = process.argv.slice(2);
const { TraceFinder, config, utils } = require(library);

config.muteConsole = true;
utils.getSnapshotFromFile(file, { buildNodeIdIndex: true }).then((snapshot) => {
  new TraceFinder().calculateAllNodesRetainedSizes(snapshot);
  const nodes = [];
  snapshot.nodes.forEach((node) => {
    nodes.push({
      name: node.name,
      bytes: node.self_size,
      retained: node.retainedSize,
      dominator: node.dominatorNode.nodeIndex,
      fields: node.references.map((edge) => edge.toNode.nodeIndex),
    });
  });
  console.log(JSON.stringify(nodes));
});
