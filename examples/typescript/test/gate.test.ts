import { describeCheck, describeSpecs } from "mcprig";

describeCheck("node build/index.js");
describeSpecs();
