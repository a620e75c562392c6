declare module "*.css"; // the bundler gathers these into one file
