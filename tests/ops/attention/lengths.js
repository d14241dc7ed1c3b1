/** Numbers of queries and keys on both sides of the kernels' panels, bands and strips. */
export const LENGTHS = [
  [1, 1],
  [1, 150],
  [3, 9],
  [5, 5],
  [17, 131],
  [140, 140],
  [133, 270],
];
